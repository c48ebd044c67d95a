"""Families of different things that are alike, as the products of one line or a series' episodes.

In a real source, an entity's nearest neighbor is far more similar than chance would make it.
"""

from synthetic import templates
from synthetic.world import Attribute, Kind, Thing, World

_RENAMINGS = ("variant", "number", "word", "words", "tail", "other", "same")
_MIN_CHANGES_OF_NAMESAKE = 3


def create_relative(world: World, original: Thing, *, has_only_names: bool) -> Thing:
    """Each job has its own mix of renamings, and its own rate of change for each attribute."""
    rng, template = world.rng, original.template
    weights = world.get_setting("renamings", lambda: [rng.random() ** 3 for _ in _RENAMINGS])
    (renaming,) = rng.choices(_RENAMINGS, weights)
    if has_only_names and renaming == "same":  # nothing could tell the two apart
        renaming = "tail"
    thing = Thing(template, original.class_names, original.name, dict(original.values), original)
    thing.name = _rename(world, original, renaming)
    changed = [
        attribute
        for attribute in original.values
        if (attribute.kind == Kind.IDENTIFIER and not attribute.is_shared)
        or rng.random()
        < world.get_setting(f"change {attribute.key}", lambda: rng.choice((0.1, 0.4, 0.7, 1, 1)))
    ]
    if renaming == "same":
        unchanged = [attribute for attribute in original.values if attribute not in changed]
        count = max(_MIN_CHANGES_OF_NAMESAKE, int(0.7 * len(original.values))) - len(changed)
        changed += rng.sample(unchanged, min(max(count, 0), len(unchanged)))
    for attribute in changed:
        thing.values[attribute] = _change_values(world, thing, attribute)
    return thing


def _rename(world: World, original: Thing, renaming: str) -> list[str]:
    rng, name, other = world.rng, original.name, original.template.draw_name(world, original)
    if original.template.name_kind == "person" and renaming in ("variant", "number", "word"):
        return [other[0], *name[1:]]
    match renaming:
        case "variant":
            return templates.add_variant_word(world, original)
        case "number":
            return templates.change_number(world, original)
        case "word":
            return templates.replace_word(world, original)
        case "words":
            mixed = [rng.choice(other) if rng.random() < 0.4 else word for word in name]
            return mixed if mixed != name else other
        case "tail":
            return name[: rng.randint(1, max(len(name) - 1, 1))] + (other[1:] or other)
    return name if renaming == "same" else other


def _change_values(world: World, thing: Thing, attribute: Attribute) -> list[object]:
    """A description keeps its boilerplate, and a list some of its items."""
    rng, old, new = world.rng, thing.values[attribute], world.draw_values(attribute, thing)
    if attribute.kind == Kind.PROSE and old:
        return [old[0][: int(len(old[0]) * rng.random())] + new[0][: 1 + len(new[0]) // 2]]
    return new if len(old) < 2 else [*rng.sample(old, len(old) // 2), *new[1:]]
