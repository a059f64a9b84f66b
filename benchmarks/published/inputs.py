"""Inputs like those that the models were trained on. A text detector answers noise with zeros, which prove nothing."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_LINES = ("The quick brown fox", "jumps over 13 lazy dogs", "Invoice 2048, total 71.50", "Pack my box")
_RATE = 16_000


def page(batch, height, width, channels=3, low=-1.0, high=1.0):
    """Dark text on light paper."""
    pitch = min(height, 48)
    font, pages = ImageFont.load_default(pitch * 0.6), []
    for number in range(batch):
        image = Image.new("L", (width, height), 235)
        for line, top in enumerate(range(pitch // 6, height, pitch), number):
            ImageDraw.Draw(image).text((6, top), _LINES[line % len(_LINES)], 20, font)
        pages.append([np.asarray(image) / 255] * channels)
    return (low + (high - low) * np.array(pages)).astype(np.float32)


def scene(height, width):
    """Soft patches of colour, from 0 to 1."""
    coarse = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8))
    pixels = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return (pixels.transpose(2, 0, 1)[None] / 255).astype(np.float32, order="C")


def voice(samples):
    """A vowel with a gliding pitch, in syllables, over faint noise."""
    seconds = np.arange(samples) / _RATE
    phase = 2 * np.pi * np.cumsum(130 + 25 * np.sin(5 * seconds)) / _RATE
    formants = {
        n: sum(np.exp(-(((130 * n - f) / 160) ** 2)) for f in (600, 1200, 2500)) for n in range(1, 25)
    }
    vowel = sum(gain * np.sin(n * phase) for n, gain in formants.items()) * (1.2 + np.cos(22 * seconds))
    return (0.05 * vowel + 0.003 * np.random.default_rng(0).standard_normal(samples)).astype(np.float32)


def spectrogram(frames, bands):
    """That of the voice, in logarithms from about -1 to 1."""
    windows = voice(frames * 160 + 512)[np.arange(frames)[:, None] * 160 + np.arange(512)] * np.hanning(512)
    return (np.log10(np.abs(np.fft.rfft(windows))[:, :bands] + 1e-2) / 1.5 + 0.3).astype(np.float32)


def tokens(batch, length, low, high):
    return np.random.default_rng(0).integers(low, high, (batch, length))


def sentences():
    """Two for BERT's vocabulary, the second of them padded."""
    mask = (np.arange(24) < np.array([[24], [15]])).astype(np.int64)
    ids = tokens(2, 24, 1996, 12_000) * mask
    ids[:, 0], ids[0, 23], ids[1, 14] = 101, 102, 102
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def next_tokens(past=6, new=2):
    """A step of distilgpt2, with the keys and values of its six layers."""
    random = np.random.default_rng(0)
    cache = {
        f"past.{layer}.{part}": random.standard_normal((1, 12, past, 64), np.float32)
        for layer in range(6)
        for part in ("key", "value")
    }
    mask = np.ones((1, past + new), np.int64)
    return {"input_ids": tokens(1, new, 256, 20_000), "attention_mask": mask, **cache}


def source_code(length):
    return np.frombuffer(Path(__file__).read_bytes()[:length], np.uint8).astype(np.int32)[None]
