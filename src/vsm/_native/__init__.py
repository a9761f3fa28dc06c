"""The Cython kernels, apart from the counting and weighting ones in `vsm._core`."""
