"""Convert OWL/XML to triples, as the W3C's "OWL 2 Mapping to RDF Graphs" specifies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pyoxigraph as ox

from kgweave.errors import SourceError
from kgweave.rdf.iris import expand_curie, resolve_reference
from kgweave.rdf.vocabulary import OWL, RDF, RDFS, STANDARD_PREFIXES, TYPE, XSD
from kgweave.sources.repair import IRI_SCHEME, TermRepairer

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_ENTITY_TYPES = {
    "Class": OWL + "Class",
    "Datatype": RDFS + "Datatype",
    "ObjectProperty": OWL + "ObjectProperty",
    "DataProperty": OWL + "DatatypeProperty",
    "AnnotationProperty": OWL + "AnnotationProperty",
    "NamedIndividual": OWL + "NamedIndividual",
}
_PROPERTY_KINDS = ("Object", "Data", "Annotation")
_PAIRWISE_AXIOMS = {
    "SubClassOf": RDFS + "subClassOf",
    "EquivalentClasses": OWL + "equivalentClass",
    "DatatypeDefinition": OWL + "equivalentClass",
    "InverseObjectProperties": OWL + "inverseOf",
    "SameIndividual": OWL + "sameAs",
    **{f"Sub{kind}PropertyOf": RDFS + "subPropertyOf" for kind in _PROPERTY_KINDS},
    **{f"Equivalent{kind}Properties": OWL + "equivalentProperty" for kind in _PROPERTY_KINDS},
    **{f"{kind}PropertyDomain": RDFS + "domain" for kind in _PROPERTY_KINDS},
    **{f"{kind}PropertyRange": RDFS + "range" for kind in _PROPERTY_KINDS},
}
"""The predicate between each two consecutive operands."""
_DISJOINTNESS_AXIOMS = {
    "DisjointClasses": ("disjointWith", "AllDisjointClasses"),
    "DisjointObjectProperties": ("propertyDisjointWith", "AllDisjointProperties"),
    "DisjointDataProperties": ("propertyDisjointWith", "AllDisjointProperties"),
    "DifferentIndividuals": ("differentFrom", "AllDifferent"),
}
"""The predicate for two operands, and the type of the node that lists more than two."""
_LIST_AXIOMS = {"DisjointUnion": OWL + "disjointUnionOf", "HasKey": OWL + "hasKey"}
_PROPERTY_CHARACTERISTICS = {
    f"{characteristic}{kind}Property": f"{OWL}{characteristic}Property"
    for characteristic in (
        *("Functional", "InverseFunctional", "Reflexive", "Irreflexive"),
        *("Symmetric", "Asymmetric", "Transitive"),
    )
    for kind in _PROPERTY_KINDS
}
_ASSERTIONS = ("ObjectPropertyAssertion", "DataPropertyAssertion", "AnnotationAssertion")
_NEGATIVE_ASSERTION_TARGETS = {
    "NegativeObjectPropertyAssertion": "targetIndividual",
    "NegativeDataPropertyAssertion": "targetValue",
}
_LIST_CONSTRUCTORS = {"IntersectionOf": "intersectionOf", "UnionOf": "unionOf", "OneOf": "oneOf"}
_VALUE_RESTRICTIONS = {
    "SomeValuesFrom": "someValuesFrom",
    "AllValuesFrom": "allValuesFrom",
    "HasValue": "hasValue",
}
_CARDINALITY_RESTRICTIONS = {
    "MinCardinality": ("minCardinality", "minQualifiedCardinality"),
    "MaxCardinality": ("maxCardinality", "maxQualifiedCardinality"),
    "ExactCardinality": ("cardinality", "qualifiedCardinality"),
}
"""The predicate without a filler, and the one with a filler."""


def convert_owl_xml(
    name: str, root: Any, base: str, prefixes: dict[str, str], repairer: TermRepairer | None
) -> list[ox.Triple]:
    """Return the triples of the `Ontology` element `root`, and add its prefixes to `prefixes`.

    Raises:
        SourceError: An element is malformed, or a term is invalid and `repairer` is None.
    """
    converter = _OwlXmlConverter(root, base, repairer)
    try:
        converter.add_ontology(root)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        element = converter.current_element
        cause = f"not valid OWL/XML: cannot read this {get_local_tag(element)}: {error}"
        raise SourceError(name, cause, element.sourceline) from None
    prefixes.update(converter.declared_prefixes)
    return converter.triples


def get_local_tag(element: Any) -> str:
    """Return the tag of an lxml element without its namespace."""
    return str(element.tag).rpartition("}")[2]


class _OwlXmlConverter:
    """Accumulates the triples of one ontology.

    Attributes:
        current_element: The root or its child that is being converted, for line numbers.
    """

    def __init__(self, root: Any, base: str, repairer: TermRepairer | None) -> None:
        self.triples: list[ox.Triple] = []
        self.declared_prefixes: dict[str, str] = {}
        self.current_element = root
        self._prefixes = dict(STANDARD_PREFIXES)
        self._repairer = repairer
        self._base = root.get(_XML_BASE) or root.get("ontologyIRI") or base
        self._anonymous_individuals: dict[str, ox.BlankNode] = defaultdict(ox.BlankNode)

    def add_ontology(self, root: Any) -> None:
        ontology_iri = root.get("ontologyIRI")
        ontology = self._resolve_iri(ontology_iri) if ontology_iri else ox.BlankNode()
        self._add_triple(ontology, TYPE, ox.NamedNode(OWL + "Ontology"))
        if version_iri := root.get("versionIRI"):
            self._add_triple(ontology, OWL + "versionIRI", self._resolve_iri(version_iri))
        for element in root:
            self.current_element = element
            match get_local_tag(element):
                case "Prefix":
                    prefix, namespace = element.attrib["name"], element.attrib["IRI"]
                    self.declared_prefixes[prefix] = namespace
                    if namespace:
                        self._prefixes[prefix] = namespace
                case "Import":
                    target = self._resolve_iri((element.text or "").strip())
                    self._add_triple(ontology, OWL + "imports", target)
                case "Annotation":
                    self._add_annotations(ontology, [element])
                case _:
                    self._add_axiom(element)

    def _add_axiom(self, element: Any) -> None:
        tag = get_local_tag(element)
        annotations, operands = _split_children(element)
        terms = list(map(self._convert_element, operands))
        if tag in _DISJOINTNESS_AXIOMS and len(terms) > 2:
            properties = {OWL + "members": self._add_list(terms)}
            node = self._add_blank_node(OWL + _DISJOINTNESS_AXIOMS[tag][1], properties)
            self._add_annotations(node, annotations)
        elif tag in _NEGATIVE_ASSERTION_TARGETS:
            names = "assertionProperty", "sourceIndividual", _NEGATIVE_ASSERTION_TARGETS[tag]
            properties = {OWL + name: term for name, term in zip(names, terms, strict=True)}
            node = self._add_blank_node(OWL + "NegativePropertyAssertion", properties)
            self._add_annotations(node, annotations)
        else:
            for subject, predicate, value in self._build_main_triples(tag, operands, terms):
                self._add_annotated_triple(subject, predicate, value, annotations, "Axiom")

    def _build_main_triples(self, tag: str, operands: list[Any], terms: list[Any]) -> list[Any]:
        """Return the triples that an axiom's annotations reify. `terms` match `operands`."""
        if tag == "Declaration":
            return [(terms[0], TYPE, ox.NamedNode(_ENTITY_TYPES[get_local_tag(operands[0])]))]
        if tag == "ClassAssertion":
            return [(terms[1], TYPE, terms[0])]
        if tag in _ASSERTIONS and get_local_tag(operands[0]) == "ObjectInverseOf":
            self.triples.pop()  # the assertion is inverted, so the owl:inverseOf node is unused
            return [(terms[2], self._convert_element(operands[0][0]).value, terms[1])]
        if tag in _ASSERTIONS:
            return [(terms[1], terms[0].value, terms[2])]
        if tag in _PROPERTY_CHARACTERISTICS:
            return [(terms[0], TYPE, ox.NamedNode(_PROPERTY_CHARACTERISTICS[tag]))]
        if tag in _LIST_AXIOMS:
            return [(terms[0], _LIST_AXIOMS[tag], self._add_list(terms[1:]))]
        if tag in _DISJOINTNESS_AXIOMS:
            return [(terms[0], OWL + _DISJOINTNESS_AXIOMS[tag][0], terms[1])]
        if tag not in _PAIRWISE_AXIOMS:
            raise ValueError("it is not an axiom of OWL 2; save the ontology as RDF/XML or Turtle")
        if len(terms) < 2:
            raise ValueError(f"it requires at least two operands, got {len(terms)}")
        if get_local_tag(operands[0]) == "ObjectPropertyChain":
            return [(terms[1], OWL + "propertyChainAxiom", terms[0])]
        return [(left, _PAIRWISE_AXIOMS[tag], right) for left, right in pairwise(terms)]

    def _convert_element(self, element: Any) -> Any:
        """Return the RDF term for an entity, an IRI, a literal or an expression."""
        tag, text = get_local_tag(element), element.text or ""
        if tag in _ENTITY_TYPES:
            if (iri := element.get("IRI")) is not None:
                return self._resolve_iri(iri)
            return self._resolve_curie(element.attrib["abbreviatedIRI"])
        if tag == "IRI":
            return self._resolve_iri(text.strip())
        if tag == "AbbreviatedIRI":
            return self._resolve_curie(text.strip())
        if tag == "AnonymousIndividual":
            return self._anonymous_individuals[element.attrib["nodeID"]]
        if tag == "Literal":
            if language := element.get(XML_LANG):
                if self._repairer:
                    language = self._repairer.repair_language_tag(language)
                return ox.Literal(text, language=language)
            datatype = element.get("datatypeIRI", RDF + "PlainLiteral")
            is_plain_literal = datatype == RDF + "PlainLiteral"
            return ox.Literal(
                text, datatype=None if is_plain_literal else self._resolve_iri(datatype)
            )
        return self._add_expression(element, list(map(self._convert_element, element)))

    def _add_expression(self, element: Any, terms: list[Any]) -> Any:
        """Add the triples of an expression with the operands `terms`, and return its node."""
        tag = get_local_tag(element)
        is_data = tag.startswith("Data")
        constructor = tag.removeprefix("Data").removeprefix("Object")
        node_type = RDFS + "Datatype" if is_data else OWL + "Class"
        if constructor == "PropertyChain":
            return self._add_list(terms)
        if constructor == "InverseOf":
            return self._add_blank_node(None, {OWL + "inverseOf": terms[0]})
        if tag == "FacetRestriction":
            facet = self._resolve_iri(element.attrib["facet"]).value
            return self._add_blank_node(None, {facet: terms[0]})
        if tag == "DatatypeRestriction":
            properties = {"onDatatype": terms[0], "withRestrictions": self._add_list(terms[1:])}
        elif constructor in _LIST_CONSTRUCTORS:
            properties = {_LIST_CONSTRUCTORS[constructor]: self._add_list(terms)}
        elif constructor == "ComplementOf":
            properties = {"datatypeComplementOf" if is_data else "complementOf": terms[0]}
        else:
            node_type = OWL + "Restriction"
            properties = {"onProperty": terms[0]}
            if constructor == "HasSelf":
                properties["hasSelf"] = ox.Literal(True)
            elif constructor in _CARDINALITY_RESTRICTIONS:
                datatype = ox.NamedNode(XSD + "nonNegativeInteger")
                cardinality = ox.Literal(element.attrib["cardinality"], datatype=datatype)
                properties[_CARDINALITY_RESTRICTIONS[constructor][len(terms) - 1]] = cardinality
                if len(terms) > 1:
                    properties["onDataRange" if is_data else "onClass"] = terms[1]
            else:
                if len(terms) != 2:
                    properties = {"onProperties": self._add_list(terms[:-1])}
                properties[_VALUE_RESTRICTIONS[constructor]] = terms[-1]
        return self._add_blank_node(
            node_type, {OWL + name: term for name, term in properties.items()}
        )

    def _add_annotations(self, subject: Any, annotations: Sequence[Any]) -> None:
        for annotation in annotations:
            nested_annotations, (property_element, value_element) = _split_children(annotation)
            predicate = self._convert_element(property_element).value
            value = self._convert_element(value_element)
            self._add_annotated_triple(subject, predicate, value, nested_annotations, "Annotation")

    def _add_annotated_triple(
        self, subject: Any, predicate: str, value: Any, annotations: Sequence[Any], owl_type: str
    ) -> None:
        """Add a triple. If it has `annotations`, reify it as an instance of `owl_type`."""
        self._add_triple(subject, predicate, value)
        if annotations:
            properties = {
                OWL + "annotatedSource": subject,
                OWL + "annotatedProperty": ox.NamedNode(predicate),
                OWL + "annotatedTarget": value,
            }
            self._add_annotations(self._add_blank_node(OWL + owl_type, properties), annotations)

    def _add_blank_node(self, node_type: str | None, properties: dict[str, Any]) -> ox.BlankNode:
        node = ox.BlankNode()
        if node_type:
            self._add_triple(node, TYPE, ox.NamedNode(node_type))
        for predicate, value in properties.items():
            self._add_triple(node, predicate, value)
        return node

    def _add_list(self, terms: Sequence[Any]) -> Any:
        """Add an RDF collection, and return its head."""
        head: Any = ox.NamedNode(RDF + "nil")
        for term in reversed(terms):
            head = self._add_blank_node(None, {RDF + "first": term, RDF + "rest": head})
        return head

    def _add_triple(self, subject: Any, predicate: str, value: Any) -> None:
        self.triples.append(ox.Triple(subject, ox.NamedNode(predicate), value))

    def _resolve_curie(self, text: str) -> ox.NamedNode:
        curie = text if ":" in text else f":{text}"
        if (prefix := curie.partition(":")[0]) not in self._prefixes:
            raise ValueError(f"the prefix {prefix!r} is not declared")
        return self._resolve_iri(expand_curie(curie, self._prefixes))

    def _resolve_iri(self, text: str) -> ox.NamedNode:
        if not IRI_SCHEME.match(text):
            # The OWL API, and so Protégé, writes what follows the base, and not a reference.
            if text.startswith("#"):
                text = self._base.removesuffix("#") + text
            elif text.startswith(("./", "../")):
                text = resolve_reference(self._base, text)
            else:
                text = self._base + text
        if self._repairer:
            text = self._repairer.repair_iri(text, self.current_element.sourceline)
        return ox.NamedNode(text)


def _split_children(element: Any) -> tuple[list[Any], list[Any]]:
    """Return the `Annotation` children of `element`, and its other children."""
    annotations = [child for child in element if get_local_tag(child) == "Annotation"]
    operands = [child for child in element if get_local_tag(child) != "Annotation"]
    return annotations, operands
