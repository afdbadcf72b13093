"""The text kernel, the classifiers and the bundles that hold them."""
