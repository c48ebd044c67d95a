"""Synthetic embedding spaces of the same 400 entities, and a reader for any space."""

import numpy as np

import kgweave
from kgweave.commands.spaces import read_space
from kgweave.rdf.vocabulary import SAME_AS

TRAIN_IDS, TEST_IDS = range(300), range(300, 400)


def generate_space(name, dim, noise=0.05, distort=lambda latent: latent):
    """Return shared 8-dimensional latent vectors with noise, rotated, shifted and scaled."""
    latent = np.random.default_rng(0).standard_normal((400, 8))
    rng = np.random.default_rng(ord(name))
    distorted = distort(latent + noise * rng.standard_normal(latent.shape))
    vectors = (distorted @ np.linalg.qr(rng.standard_normal((dim, 8))).Q.T + 0.2) * ord(name)
    return kgweave.Space(vectors, [f"urn:{name}:{n}" for n in range(400)], name=name)


def create_links(space_names, entity_ids):
    """Return the true IRI pairs between two spaces. `space_names` is a string such as "ab"."""
    left, right = space_names
    return [(f"urn:{left}:{n}", f"urn:{right}:{n}") for n in entity_ids]


def write_links(path, links):
    path.write_text("".join(f"<{left}> <{SAME_AS}> <{right}> .\n" for left, right in links))
    return path


def read_vectors_by_iri(argument):
    space = read_space(argument, "space")
    return {iri: space.vectors[row].tolist() for iri, row in space.rows.items()}
