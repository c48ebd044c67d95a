"""State what a run has inferred about the properties, in the form of a specification."""

from kgweave.matching.scores import LinkScores
from kgweave.preprocessing.names import NameRole
from kgweave.records.spec import FieldSpec, Spec


def infer_spec(scores: LinkScores, spec: Spec) -> Spec:
    """Add to the user's `spec` the names and the corresponding properties that it omits."""
    profiles, fields = scores.problem.profiles, []
    name_paths = [
        column.path
        for source in profiles
        for column in source.columns
        if column.is_name
        and not column.is_part
        and source.entity_names.attribute_roles[source.property_paths.index(column.path)]
        <= NameRole.INFERRED
    ]
    declared = {path for field in spec.fields for path in field.properties}
    if name_paths := [path for path in name_paths if path not in declared]:
        fields.append(FieldSpec(tuple(dict.fromkeys(name_paths)), "name"))
    type_names: dict[str, set[str | None]] = {}
    for column in (c for source in profiles for c in source.columns if not c.longitude_path):
        has_type = not (column.is_name or column.is_neighbor_name)
        type_name = column.value_type.name.lower() if has_type else None
        type_names.setdefault(column.path, set()).add(type_name)
    for trace in scores.candidate_traces.values():
        for left_paths, right_paths, _ in trace.fields.fields:
            # Latitude and longitude cannot be listed beside one property that holds a point.
            for paths in zip(left_paths, right_paths, strict=False):
                if len(left_paths) == len(right_paths) and not declared.issuperset(paths):
                    names = type_names.get(paths[0], set()) | type_names.get(paths[1], set())
                    type_name = names.pop() if len(names) == 1 else None
                    fields.append(FieldSpec(tuple(sorted(set(paths))), type_name))
    return spec._replace(fields=(*spec.fields, *dict.fromkeys(fields)))
