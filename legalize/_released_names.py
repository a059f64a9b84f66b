"""The names of rules and passes that were released and no longer exist, so that `--skip` still accepts them."""

from __future__ import annotations

SUCCESSORS: dict[str, str | None] = {
    # Keep it sorted. None says that no single rule or pass does that work now.
    "apply-computed-weights": "convolve-by-matmul",
    "batch-norm-on-rank-3": "normalize-at-other-rank",
    "clip-by-max-and-min": "clip-as-extremes",
    "concat-merged-axes": "work-along-other-axis",
    "crop-after-convolving": "crop-afterwards",
    "drop-unit-dilations": "drop-default-attributes",
    "image-layers": "selection",
    "instance-norm-on-rank-4": "normalize-at-other-rank",
    "minimum-by-negation": "reduce-negated",
    "omit-empty-axes": "drop-default-attributes",
    "pad-before-averaging": "pad-ahead",
    "pad-before-convolving": "pad-ahead",
    "pad-for-the-last-window": "ceil-mode-as-pads",
    "pool-as-one-row": "slide-in-2d",
    "reduce-all-by-global-pool": "reduce-by-global-pool",
    "reduction-as-global-pool": "reduce-by-global-pool",
    "slice-each-part": "split-by-slices",
    "squeeze-to-scalar": "reshape-by-axes",
    "transpose-merged-axes": "transpose-at-other-rank",
    "write-reversed-order": "write-default-attributes",
}
