"""Result types and their terminal, HTML, Markdown, LaTeX and CSV views."""
