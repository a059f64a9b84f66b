"""The kernels, one family a file. The registry imports every module here."""
