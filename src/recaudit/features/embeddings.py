"""Sentence embeddings of item text, cached by model and text."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl

from recaudit.data.arrays import Array
from recaudit.errors import RefusedError, require_extra
from recaudit.features.vectors import unit_vectors
from recaudit.machine import cache_folder
from recaudit.progress import Progress
from recaudit.storage import atomic_file

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_TOKENS = 512
_CHUNK = 256


def _cache_file(encoder: str, texts: pl.Series) -> Path:
    digest = hashlib.sha256(f"1\0{encoder}\0".encode())
    for path in sorted(Path(encoder).rglob("*")) if Path(encoder).is_dir() else ():
        digest.update(f"{path.resolve()}\0{path.stat().st_size}\0{path.stat().st_mtime_ns}\0".encode())
    digest.update(texts.str.join("\0").item().encode())
    return cache_folder() / "embeddings" / f"{digest.hexdigest()}.npy"


def _encode(encoder: str, texts: pl.Series, progress: Progress) -> Array:
    require_extra("embeddings", "embedding item text")
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(encoder, trust_remote_code=False)
    except Exception as error:  # the library's errors differ by version and HTTP client
        raise RefusedError(f"cannot load the encoder {encoder}: {str(error).strip().splitlines()[0]}") from None
    model.max_seq_length = min(model.max_seq_length or _MOST_TOKENS, _MOST_TOKENS)
    # Texts of like length share a batch, so little time goes on padding.
    unique = texts.unique().sort().to_frame("text").sort(pl.col("text").str.len_chars(), maintain_order=True)["text"]
    chunks = []
    with progress.task(f"embedding with {encoder}", -(-len(unique) // _CHUNK)) as advance:
        for start in range(0, len(unique), _CHUNK):
            chunks.append(model.encode(unique[start : start + _CHUNK].to_list(), show_progress_bar=False))
            advance()
    rows = texts.replace_strict(unique, pl.Series(np.arange(len(unique)))).to_numpy()
    return unit_vectors(np.concatenate(chunks)[rows] * (texts != "").to_numpy()[:, None])


def embed(texts: pl.Series, encoder: str, progress: Progress) -> Array:
    cached = _cache_file(encoder, texts)
    try:
        return np.asarray(np.load(cached, allow_pickle=False))
    except (OSError, ValueError, EOFError):
        vectors = _encode(encoder, texts, progress)
    try:
        with atomic_file(cached) as staging, staging.open("wb") as stream:
            np.save(stream, vectors)
    except OSError as error:
        progress.say(f"the embeddings could not be cached ({error.strerror})")
    return vectors
