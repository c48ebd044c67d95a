"""Extract the OWL and RDFS axioms from graphs."""

from collections.abc import Iterable
from itertools import combinations

from kgweave.ontology.axioms import Axioms, ClassUnion, Pair
from kgweave.rdf.graph import Graph
from kgweave.rdf.terms import is_blank
from kgweave.rdf.vocabulary import (
    BUILT_IN,
    DIFFERENT_FROM,
    EQUIVALENT_CLASS,
    EQUIVALENT_PROPERTY,
    OWL,
    RDF,
    RDFS,
)

_ClassDefinition = tuple[str, list[ClassUnion]]
"""A named class, and the operands of an intersection that is a subclass of it."""


def read_axioms(graphs: Iterable[Graph]) -> Axioms:
    """Return the axioms of all `graphs`, with the subclass axioms that intersections imply."""
    axioms = Axioms()
    definitions: list[_ClassDefinition] = []
    for graph in graphs:
        expressions = ClassExpressions(graph)
        inclusions = _list_class_inclusions(graph, expressions)
        _add_class_inclusions(inclusions, expressions, axioms)
        _add_disjoint_classes(graph, expressions, axioms)
        _add_keys(graph, expressions, axioms)
        _add_property_axioms(graph, expressions, axioms)
        axioms.different.update(map(frozenset, graph.get_iri_pairs(DIFFERENT_FROM)))
        axioms.different.update(map(frozenset, expressions.get_member_lists(OWL + "AllDifferent")))
        definitions += _find_class_definitions(inclusions, expressions)
    _add_implied_subclasses(definitions, axioms)
    return axioms


def _is_named(term: str) -> bool:
    """Return whether `term` is an IRI outside the built-in vocabularies."""
    return not is_blank(term) and not term.startswith(BUILT_IN)


class ClassExpressions:
    """The RDF lists and class expressions of one graph.

    Attributes:
        unions: By class, the head of the list of its operands.
        intersections: By class, the head of the list of its operands.
        complements: By class, its operand.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._first = dict(graph.get_term_pairs(RDF + "first"))
        self._rest = dict(graph.get_term_pairs(RDF + "rest"))
        self._members = dict(graph.get_term_pairs(OWL + "members", OWL + "distinctMembers"))
        self.unions = dict(graph.get_term_pairs(OWL + "unionOf", OWL + "disjointUnionOf"))
        self.intersections = dict(graph.get_term_pairs(OWL + "intersectionOf"))
        self.complements = dict(graph.get_term_pairs(OWL + "complementOf"))

    def get_list_items(self, node: str | None) -> list[str]:
        """Return the items of the RDF list that starts at `node`, or [] if none does."""
        items: dict[str, str] = {}
        while node in self._first and node not in items:  # a malformed list may be cyclic
            items[node] = self._first[node]
            node = self._rest.get(node)
        return list(items.values())

    def get_named_items(self, node: str | None) -> list[str]:
        """Like `get_list_items`, without blank nodes and built-in terms."""
        return list(filter(_is_named, self.get_list_items(node)))

    def get_member_lists(self, class_iri: str) -> list[list[str]]:
        """Return the named members of each instance of a class such as `owl:AllDifferent`."""
        nodes = self._graph.get_instances(class_iri)
        return [self.get_named_items(self._members.get(node)) for node in nodes]

    def get_class_union(self, node: str) -> ClassUnion | None:
        """Return the members of a named class or of a union of named classes, and else None."""
        members = self.get_list_items(self.unions.get(node)) if is_blank(node) else [node]
        return frozenset(members) if members and all(map(_is_named, members)) else None


def _list_class_inclusions(graph: Graph, expressions: ClassExpressions) -> list[Pair]:
    """Return the stated pairs of subclass and superclass. Either may be a class expression."""
    equivalences = graph.get_term_pairs(EQUIVALENT_CLASS)
    inclusions = graph.get_term_pairs(RDFS + "subClassOf") + equivalences
    inclusions += [(right, left) for left, right in equivalences]
    # A named class may be an expression itself, which then holds in both directions.
    expression_nodes = expressions.unions | expressions.intersections | expressions.complements
    return inclusions + [(node, node) for node in expression_nodes if _is_named(node)]


def _add_class_inclusions(
    inclusions: list[Pair], expressions: ClassExpressions, axioms: Axioms
) -> None:
    """Add the subclass and disjointness axioms between named classes that `inclusions` imply."""
    for left, right in inclusions:
        subclasses = [left, *expressions.get_list_items(expressions.unions.get(left))]
        superclasses = [right, *expressions.get_list_items(expressions.intersections.get(right))]
        for subclass in filter(_is_named, subclasses):
            for superclass in superclasses:
                if _is_named(superclass) and superclass != subclass:
                    axioms.subclass.add((subclass, superclass))
                if superclass == OWL + "Nothing":
                    axioms.disjoint.add((subclass, subclass))
                complement = expressions.complements.get(superclass)
                if complement is not None and _is_named(complement):
                    axioms.disjoint.add((subclass, complement))


def _add_disjoint_classes(graph: Graph, expressions: ClassExpressions, axioms: Axioms) -> None:
    groups = expressions.get_member_lists(OWL + "AllDisjointClasses")
    for _, list_head in graph.get_term_pairs(OWL + "disjointUnionOf"):
        groups.append(expressions.get_named_items(list_head))
    groups += [list(filter(_is_named, pair)) for pair in graph.get_term_pairs(OWL + "disjointWith")]
    for group in groups:
        axioms.disjoint.update(combinations(group, 2))


def _add_keys(graph: Graph, expressions: ClassExpressions, axioms: Axioms) -> None:
    for class_iri, list_head in graph.get_term_pairs(OWL + "hasKey"):
        properties = expressions.get_list_items(list_head)
        if properties and all(map(_is_named, [class_iri, *properties])):
            axioms.keys.add((class_iri, tuple(sorted(properties))))


def _add_property_axioms(graph: Graph, expressions: ClassExpressions, axioms: Axioms) -> None:
    equivalences = graph.get_iri_pairs(EQUIVALENT_PROPERTY)
    axioms.subproperty.update(graph.get_iri_pairs(RDFS + "subPropertyOf"), equivalences)
    axioms.subproperty.update((right, left) for left, right in equivalences)
    axioms.inverse.update(graph.get_iri_pairs(OWL + "inverseOf"))

    def find_properties(characteristic: str) -> Iterable[str]:
        return filter(_is_named, graph.get_instances(OWL + characteristic))

    axioms.inverse.update((iri, iri) for iri in find_properties("SymmetricProperty"))
    axioms.functional.update(find_properties("FunctionalProperty"))
    axioms.inverse_functional.update(find_properties("InverseFunctionalProperty"))
    axioms.asymmetric.update(find_properties("AsymmetricProperty"))
    axioms.irreflexive.update(find_properties("IrreflexiveProperty"))
    for predicate, axiom_set in ((RDFS + "domain", axioms.domain), (RDFS + "range", axioms.range)):
        for property_iri, node in graph.get_term_pairs(predicate):
            if _is_named(property_iri) and (union := expressions.get_class_union(node)):
                axiom_set.add((property_iri, union))


def _find_class_definitions(
    inclusions: list[Pair], expressions: ClassExpressions
) -> list[_ClassDefinition]:
    """Return the inclusions of an intersection of unions of named classes in a named class."""
    definitions = []
    for subclass, superclass in inclusions:
        operands = expressions.get_list_items(expressions.intersections.get(subclass))
        unions = [union for node in operands if (union := expressions.get_class_union(node))]
        if _is_named(superclass) and unions and len(unions) == len(operands):
            definitions.append((superclass, unions))
    return definitions


def _add_implied_subclasses(definitions: list[_ClassDefinition], axioms: Axioms) -> None:
    """Make a subclass of all operands of a definition a subclass of its class, to a fixpoint."""
    if not definitions:
        return
    import networkx as nx  # deferred, like that of `Hierarchy`

    hierarchy = nx.DiGraph(list(axioms.subclass))

    def find_subclasses(classes: Iterable[str]) -> set[str]:
        strict_subclasses = (nx.ancestors(hierarchy, iri) for iri in classes if iri in hierarchy)
        return set(classes).union(*strict_subclasses)

    while new_inclusions := {
        (subclass, defined_class)
        for defined_class, operands in definitions
        for subclass in set.intersection(*map(find_subclasses, operands))
        - find_subclasses([defined_class])
    }:
        axioms.subclass |= new_inclusions
        hierarchy.add_edges_from(new_inclusions)
