"""The eleven neural methods and their trainer. Nothing else in recaudit imports PyTorch."""
