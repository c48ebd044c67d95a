"""Link RDF knowledge graphs and embed them in one vector space."""

import logging

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so that `kgweave --help`
# does not wait for the numerical libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

logging.getLogger(__name__).addHandler(logging.NullHandler())
