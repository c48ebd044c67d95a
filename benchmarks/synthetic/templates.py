"""The kinds of records that can be generated, each with its kinds of hard negatives."""

import datetime
import math
import string
from collections.abc import Callable
from typing import Any

from anyascii import anyascii
from stdnum import ean

from synthetic.noise import add_typo
from synthetic.words import OPPOSITES, group_homophones
from synthetic.world import Attribute, Kind, Sibling, Template, Thing, World

Draw = Callable[[World, Thing], Any]

# Values


def draw_category(pool: str, *sizes: int) -> Draw:
    return lambda w, _: [w.words.draw(pool, w.rng.choice(sizes)).title()]


def draw_words(pool: str, min_length: int, max_length: int) -> Draw:
    return lambda w, _: w.words.draw_phrase(w.rng.randint(min_length, max_length), pool)


def draw_number(median: float, sigma: float, digits: int = 0) -> Draw:
    return lambda w, _: round(median * math.exp(w.rng.gauss(0, sigma)), digits) or 1


def draw_integer(high: int) -> Draw:
    return lambda w, _: w.rng.randint(1, high)


def draw_year(w: World, _: Thing) -> int:
    return 2024 - w.rng.randrange(w.get_setting("years", lambda: w.rng.choice((10, 30, 80, 250))))


def draw_date(w: World, thing: Thing) -> datetime.date:
    return datetime.date(draw_year(w, thing), 1, 1) + datetime.timedelta(w.rng.randrange(365))


def draw_birth_date(w: World, thing: Thing) -> datetime.date:
    """A parent with the same name is a generation older, sometimes by whole years."""
    date = datetime.date(1930, 1, 1) + datetime.timedelta(w.rng.randrange(27_000))
    if thing.original and (known := thing.original.get_value("birthDate")) and w.rng.random() < 0.1:
        return datetime.date(known.year - w.rng.randint(18, 45), known.month, min(known.day, 28))
    return date


def fill_pattern(w: World, pattern: str) -> str:
    alphabets = {"#": string.digits, "?": string.ascii_uppercase}
    return "".join(w.rng.choice(alphabets[c]) if c in alphabets else c for c in pattern)


def draw_code(*patterns: str) -> Draw:
    return lambda w, _: fill_pattern(w, w.get_setting(patterns[0], lambda: w.rng.choice(patterns)))


def draw_isbn(w: World, _: Thing) -> str:
    digits = fill_pattern(
        w, w.get_setting("isbn", lambda: w.rng.choice(("978#########", "97830000####")))
    )
    return digits + ean.calc_check_digit(digits)


def draw_mail(w: World, thing: Thing) -> str:
    host = w.words.draw("hosts", w.get_setting("hosts", lambda: w.rng.choice((1, 5, 50))))
    if w.get_setting("opaque mail", lambda: w.rng.random() < 0.3):
        return f"{fill_pattern(w, 'u#####')}@{host}.example"
    suffix = str(w.rng.randrange(99)) if thing.original or w.rng.random() < 0.2 else ""
    return f"{'.'.join(thing.name).lower()}{suffix}@{host}.example"


def draw_street(w: World, _: Thing) -> list[str]:
    return [
        str(w.rng.randint(1, 300)),
        w.words.draw("streets").title(),
        w.rng.choice(("Road", "Street", "Avenue")),
    ]


def draw_point(w: World, thing: Thing) -> tuple[float, float]:
    rng, spread = w.rng, w.get_setting("extent", lambda: w.rng.choice((0.1, 2, 8, 25)))
    if thing.original and (point := thing.original.get_value("location")) and rng.random() < 0.35:
        scale = min(spread / 20, rng.choice((0.03, 0.15, 1)))
        return point[0] + rng.gauss(0, scale), point[1] + rng.gauss(0, scale)
    return max(-80, min(80, rng.gauss(35, spread))), max(-175, min(175, rng.gauss(10, 2 * spread)))


def draw_person_name(w: World, _: Thing) -> list[str]:
    pool = w.rng.choice(("first_names_female", "first_names_male"))
    middle_rate = w.get_setting("middle names", lambda: w.rng.choice((0, 0, 0.1, 0.5)))
    given = [w.words.draw(pool, 300) for _ in range(1 + (w.rng.random() < middle_rate))]
    return [word.title() for word in (*given, w.words.draw("last_names"))]


def draw_gender(w: World, thing: Thing) -> list[str]:
    is_female = w.rng.random() < 0.5
    if thing.original and w.rng.random() < 0.6:
        is_female = thing.original.get_value("gender") == ["male"]
    return ["female" if is_female else "male"]


def draw_feature(w: World, _: Thing) -> list[str]:
    if w.rng.random() < 0.35:
        return [str(int(10 ** w.rng.uniform(0, 3.3))), w.words.draw("units", 12)]
    return [w.words.draw("features", 40 + w.entity_count // 3) for _ in range(w.rng.randint(1, 2))]


def draw_prose(w: World, thing: Thing) -> list[str]:
    words = w.words.draw_phrase(
        w.rng.randint(8, w.get_setting("prose", lambda: w.rng.choice((15, 30, 60))))
    )
    if features := next((v for a, v in thing.values.items() if a.key == "feature"), None):
        words = [
            word for feature in w.rng.sample(features, len(features) // 2) for word in feature
        ] + words
    return [*thing.name, *words] if w.rng.random() < 0.5 else words


# Names


def draw_proper_name(w: World, _: Thing) -> list[str]:
    is_pooled = w.get_setting("pooled names", lambda: w.rng.random() < 0.2)
    count = 1 + (w.rng.random() < 0.25)
    return [
        (w.words.draw("places") if is_pooled else w.words.invent_word()).title()
        for _ in range(count)
    ]


def draw_organization_name(w: World, thing: Thing) -> list[str]:
    words = [w.words.draw("trades", 40).title() for _ in range(w.rng.choice((0, 1, 1, 2, 3)))]
    return [*draw_proper_name(w, thing), *words]


def draw_title(w: World, _: Thing) -> list[str]:
    max_length = w.get_setting("title length", lambda: w.rng.choice((3, 4, 6, 10, 12)))
    return w.words.draw_phrase(w.rng.randint(1 + max_length // 4, max_length))


def draw_product_name(w: World, _: Thing) -> list[str]:
    rng, words = w.rng, w.words
    code_rate, length = w.get_setting(
        "product names", lambda: (rng.choice((0, 0, 0.2, 0.9, 1)), rng.choice((0, 2, 5)))
    )
    name = [words.draw("brands", 5 + int(w.entity_count**0.6)).title(), words.draw("lines").title()]
    name += [words.draw("common") for _ in range(rng.randint(length // 3, length))]
    if rng.random() < code_rate:
        name = name[: 1 + rng.randrange(len(name))]
        return [
            *name,
            fill_pattern(w, rng.choice(("??-?###", "???####", "??-##??", "?###?", "#####"))),
        ]
    if rng.random() < 0.6:
        name.append(str(rng.choice((rng.randint(1, 15), rng.randint(2000, 2024), 250, 500))))
    if rng.random() < w.get_setting("variant rate", lambda: rng.choice((0, 0.2, 0.5))):
        name.append(words.draw("variants", 10))
    return name


def draw_part_name(w: World, thing: Thing) -> list[str]:
    sides = w.get_setting("sides", lambda: w.rng.choice(OPPOSITES))
    name = [*draw_proper_name(w, thing), w.words.draw("parts", 20), w.words.draw("part heads", 12)]
    return [*name, w.rng.choice(sides)] if w.rng.random() < 0.8 else name


def draw_edition_name(w: World, thing: Thing) -> list[str]:
    return [
        *draw_organization_name(w, thing),
        w.words.draw("occasions", 6).title(),
        str(draw_year(w, thing)),
    ]


def draw_ideographic_name(w: World, _: Thing) -> list[str]:
    groups = w.rng.sample(list(group_homophones().values()), w.rng.choice((2, 2, 3)))
    return ["".join(map(w.rng.choice, groups))]


def replace_with_homophone(w: World, thing: Thing) -> list[str]:
    name, index = list(thing.name[0]), w.rng.randrange(len(thing.name[0]))
    others = group_homophones()[anyascii(name[index])].replace(name[index], "")
    name[index] = w.rng.choice(others)
    return ["".join(name)]


def replace_given_name(w: World, thing: Thing) -> list[str]:
    if w.rng.random() < 0.2:
        return [
            thing.name[0] + "a" if w.rng.random() < 0.5 else add_typo(thing.name[0], w.rng),
            *thing.name[1:],
        ]
    return [draw_person_name(w, thing)[0], *thing.name[1:]]


def add_generation(w: World, thing: Thing) -> list[str]:
    if w.rng.random() < 0.5:
        return [*thing.name, w.rng.choice(("Jr.", "Sr.", "II"))]
    return [thing.name[0], w.rng.choice(string.ascii_uppercase) + ".", *thing.name[1:]]


def add_variant_word(w: World, thing: Thing) -> list[str]:
    word = w.words.draw("variants", 10) if w.rng.random() < 0.6 else w.words.draw("common")
    return [*thing.name, word] if w.rng.random() < 0.7 else [word, *thing.name]


def replace_word(w: World, thing: Thing) -> list[str]:
    """Exchange a word for its opposite if it has one, and else any word for another."""
    name, rng = list(thing.name), w.rng
    for index, word in enumerate(name):
        for group in OPPOSITES:
            if word in group:
                name[index] = rng.choice([other for other in group if other != word])
                return name
    if len(name) == 1 or rng.random() < 0.4:
        first, second = rng.sample(rng.choice(OPPOSITES), 2)
        index = rng.choice((0, len(name)))
        thing.name = [*name[:index], first, *name[index:]]
        return [*name[:index], second, *name[index:]]
    index = rng.randrange(len(name))
    name[index] = (
        rng.choice(("un", "non")) + name[index] if rng.random() < 0.15 else w.words.draw("common")
    )
    return name


def change_number(w: World, thing: Thing) -> list[str]:
    """Change a number or a code in the name. If there is none, add one to it or to both names."""
    name, rng = list(thing.name), w.rng
    for index in reversed(range(len(name))):
        if name[index].isdigit():
            name[index] = str(abs(int(name[index]) + rng.choice((-2, -1, 1, 1, 2, 10))))
            return name
        if digits := [i for i, character in enumerate(name[index]) if character.isdigit()]:
            code, position = name[index], rng.choice(digits)
            digit = str((int(code[position]) + rng.randint(1, 9)) % 10)
            changed = code[:position] + digit + code[position + 1 :]
            name[index] = rng.choice(
                (changed, code.rstrip(string.ascii_uppercase) + fill_pattern(w, "?"))
            )
            return name
    number = rng.randint(1, 9)
    if rng.random() < 0.65:
        thing.name = [*name, str(number)]
    return [*name, str(number + rng.randint(1, 2))]


def respell_word(w: World, thing: Thing) -> list[str]:
    """As Austria and Australia, or Gambia and Zambia."""
    name, rng = list(thing.name), w.rng
    index = rng.randrange(len(name))
    word = add_typo(name[index], rng)
    name[index] = rng.choice(
        (word, add_typo(word, rng), name[index] + rng.choice(("ia", "on", "er")))
    )
    return name


# Templates

TOWN = Template("Town City Settlement Stadt", draw_proper_name, name_kind="proper")
COUNTRY = Template(
    "Country Nation Land", lambda w, _: [w.words.invent_word().title()], name_kind="proper"
)
EMPLOYER = Template("Company Organization Firma", draw_organization_name, name_kind="proper")
AUTHOR = Template("Author Person Autor", draw_person_name, name_kind="person")
COLLECTION = Template("Collection Album Series Sammlung", draw_title)


def refer_to(names: str, template: Template, things_per_target: int, **options: Any) -> Attribute:
    return Attribute(
        names, Kind.REFERENCE, lambda w, _: w.draw_reference(template, things_per_target), **options
    )


BIRTH_DATE = Attribute("birthDate dateOfBirth born geburtsdatum", Kind.DATE, draw_birth_date)
GENDER = Attribute("gender sex geschlecht", Kind.CATEGORY, draw_gender)
STREET = Attribute("street address streetAddress strasse", Kind.TEXT, draw_street, is_volatile=True)
PHONE = Attribute(
    "phone telephone telefon",
    Kind.IDENTIFIER,
    draw_code("555-####", "###-###-####", "0# ########"),
    is_volatile=True,
    is_shared=True,
)
MAIL = Attribute("email mbox mail courriel", Kind.IDENTIFIER, draw_mail, is_volatile=True)
IN_TOWN = refer_to("town city locality ort", TOWN, 8, is_volatile=True)
IN_COUNTRY = refer_to("country state staat", COUNTRY, 40)
LOCATION = Attribute("location coordinates lage", Kind.POINT, draw_point)
DESCRIPTION = Attribute(
    "description comment abstract beschreibung", Kind.PROSE, draw_prose, is_volatile=True
)
YEAR = Attribute("year issued datePublished jahr", Kind.YEAR, draw_year)
PRICE = Attribute("price cost preis", Kind.NUMBER, draw_number(60, 1.2, 2), is_volatile=True)
GTIN = Attribute(
    "gtin ean sku artikelnummer", Kind.IDENTIFIER, draw_code("40###########", "G####", "??-#####")
)
BRAND = Attribute("brand manufacturer maker marke", Kind.TEXT, lambda _, thing: thing.name[:1])
FEATURE = Attribute("feature keyword merkmal", Kind.TEXT, draw_feature, max_count=14)
CATEGORY = Attribute(
    "category genre kind kategorie",
    Kind.CATEGORY,
    draw_category("categories", 3, 8, 30),
    is_volatile=True,
)

RENAMING_SIBLINGS = tuple(
    map(Sibling, (replace_word, replace_word, change_number, add_variant_word, respell_word))
)
_PERSON_SIBLINGS = (
    Sibling(replace_given_name, "birthDate gender email occupation employer"),  # a spouse
    Sibling(replace_given_name, "gender email occupation employer child"),  # a twin
    Sibling(None, "birthDate occupation employer email child"),  # a parent
    Sibling(add_generation, "birthDate occupation employer email child"),
    Sibling(None, "*"),
)
_PRODUCT_SIBLINGS = (
    Sibling(add_variant_word, "price"),
    Sibling(change_number, "price"),
    Sibling(change_number, "price description weight feature"),
    Sibling(change_number, "price description"),
    Sibling(replace_word, "price"),
    Sibling(replace_word),
)
_PLACE_SIBLINGS = (
    Sibling(None, "*"),
    Sibling(None, "*"),
    Sibling(None, "location population elevation town"),
    Sibling(respell_word, "*"),
    Sibling(add_variant_word, "location population elevation"),
    Sibling(replace_word, "location population elevation"),
)

PERSON = Template(
    "Person Customer Employee Contact Kunde",
    draw_person_name,
    (
        *(BIRTH_DATE, GENDER, STREET, IN_TOWN, PHONE, MAIL),
        Attribute(
            "staffNumber taxId orcid kennung",
            Kind.IDENTIFIER,
            draw_code("S####", "#######", "0000-000#-####-####"),
        ),
        Attribute(
            "occupation jobTitle beruf",
            Kind.CATEGORY,
            draw_category("jobs", 8, 40),
            is_volatile=True,
        ),
        refer_to("employer worksFor arbeitgeber", EMPLOYER, 3, is_volatile=True),
        Attribute(
            "child children parentOf kind",
            Kind.REFERENCE,
            lambda w, _: w.create_thing(AUTHOR),
            max_count=3,
        ),
    ),
    _PERSON_SIBLINGS,
    "person",
)
ORGANIZATION = Template(
    "Organization Company Business Unternehmen",
    draw_organization_name,
    (
        *(STREET, IN_TOWN, PHONE, CATEGORY, LOCATION),
        Attribute("founded foundingYear established gruendung", Kind.YEAR, draw_year),
        Attribute("registered incorporated eintragung", Kind.DATE, draw_date),
        Attribute(
            "registrationNumber vatId registernummer",
            Kind.IDENTIFIER,
            draw_code("SC######", "#########"),
        ),
        Attribute(
            "employees staffCount mitarbeiter", Kind.NUMBER, draw_number(50, 1.5), is_volatile=True
        ),
    ),
    (
        Sibling(None, "street town phone location employees"),  # a branch
        Sibling(add_variant_word, "phone founded registered employees category"),
        Sibling(replace_word, "phone founded registered employees category street location"),
        Sibling(None, "*"),
    ),
    "proper",
)
PRODUCT = Template(
    "Product Offer Item Artikel",
    draw_product_name,
    (
        BRAND,
        PRICE,
        GTIN,
        FEATURE,
        DESCRIPTION,
        CATEGORY,
        Attribute("weight mass gewicht", Kind.NUMBER, draw_number(900, 1)),
    ),
    _PRODUCT_SIBLINGS,
    "product",
)
PART = Template(
    "Part Component Teil",
    draw_part_name,
    (PRICE, GTIN, CATEGORY),
    (Sibling(replace_word), Sibling(change_number)),
)
PLACE = Template(
    "Place City Settlement Feature Ort",
    draw_proper_name,
    (
        *(IN_COUNTRY, LOCATION, CATEGORY),
        Attribute(
            "population inhabitants einwohner",
            Kind.NUMBER,
            draw_number(20_000, 1.6),
            is_volatile=True,
        ),
        Attribute("elevation altitude hoehe", Kind.NUMBER, draw_number(200, 1)),
        Attribute("code isoCode kennzeichen", Kind.IDENTIFIER, draw_code("???", "#####", "??#")),
    ),
    _PLACE_SIBLINGS,
    "proper",
)
IDEOGRAPHIC_PLACE = Template(
    PLACE.class_names,
    draw_ideographic_name,
    (CATEGORY,),
    (Sibling(replace_with_homophone),),
    "proper",
)
PUBLICATION = Template(
    "Book Article Publication Work Buch",
    draw_title,
    (
        *(YEAR, DESCRIPTION, CATEGORY),
        Attribute(
            "author creator contributor verfasser", Kind.PERSON, draw_person_name, max_count=3
        ),
        Attribute("publisher venue isPartOf verlag", Kind.CATEGORY, draw_category("venues", 5, 30)),
        Attribute("isbn gtin buchnummer", Kind.IDENTIFIER, draw_isbn),
        Attribute(
            "doi identifier kennung",
            Kind.IDENTIFIER,
            draw_code("10.5555/j.####", "10.####/??.######"),
        ),
        Attribute("pages numberOfPages seiten", Kind.NUMBER, draw_number(200, 0.7)),
    ),
    (
        Sibling(change_number, "year pages"),
        Sibling(None, "year pages publisher"),
        Sibling(add_variant_word, "year pages author"),
        Sibling(None, "*"),
        Sibling(None, "year pages publisher", "Movie Film Verfilmung"),
    ),
)
FILM = Template(
    "Movie Film Feature Spielfilm",
    draw_title,
    (
        *(YEAR, CATEGORY, DESCRIPTION),
        refer_to("actor starring cast darsteller", AUTHOR, 1, max_count=9),
        refer_to("director directedBy regie", AUTHOR, 1),
        Attribute("runtime duration laufzeit", Kind.NUMBER, draw_number(100, 0.25)),
        Attribute("releaseDate premiere kinostart", Kind.DATE, draw_date),
    ),
    (
        Sibling(change_number, "year runtime releaseDate description"),
        Sibling(None, "*"),
        Sibling(draw_title, "year runtime releaseDate description"),
    ),
)
RECORDING = Template(
    "MusicRecording Track Song Titel",
    draw_title,
    (
        *(YEAR, CATEGORY),
        refer_to("artist byArtist performer interpret", AUTHOR, 2),
        refer_to("album inAlbum release tontraeger", COLLECTION, 1),
        Attribute("position trackNumber nummer", Kind.NUMBER, draw_integer(20)),
        Attribute("duration length dauer", Kind.NUMBER, draw_number(240, 0.5)),
        Attribute("opus catalogNumber werknummer", Kind.IDENTIFIER, draw_code("Op. ##", "? ###")),
    ),
    (
        Sibling(draw_title, "position duration"),
        Sibling(change_number, "position duration"),
        Sibling(None, "artist album position duration year"),
        Sibling(None, "position duration", "MusicAlbum Release Platte"),
    ),
)
SPECIES = Template(
    "Species Taxon Art",
    draw_proper_name,
    (
        Attribute("family taxon familie", Kind.CATEGORY, draw_category("families", 4, 20)),
        Attribute("height size groesse", Kind.NUMBER, draw_number(50, 1)),
    ),
    (Sibling(add_variant_word, "height"),),
)
ORDER = Template(
    "Order Invoice Ticket Booking Bestellung",
    draw_person_name,
    (
        Attribute(
            "orderNumber reference belegnummer",
            Kind.IDENTIFIER,
            draw_code("ORD-######", "########"),
        ),
        Attribute("orderDate created datum", Kind.DATE, draw_date),
        Attribute("total amount summe", Kind.NUMBER, draw_number(90, 1, 2)),
        Attribute("status state zustand", Kind.CATEGORY, draw_category("states", 3)),
    ),
    name_kind="person",
)

RECORD_TEMPLATES = {
    "persons": PERSON,
    "organizations": ORGANIZATION,
    "products": PRODUCT,
    "parts": PART,
    "places": PLACE,
    "publications": PUBLICATION,
    "films": FILM,
    "recordings": RECORDING,
}
HELD_OUT_TEMPLATES = {
    "athletes": Template(
        "Athlete Player Sportler",
        draw_person_name,
        (
            *(BIRTH_DATE, GENDER, IN_COUNTRY),
            refer_to("team club verein", EMPLOYER, 12, is_volatile=True),
            Attribute("height bodyHeight groesse", Kind.NUMBER, draw_number(178, 0.05)),
            Attribute("shirtNumber number nummer", Kind.NUMBER, draw_integer(30), is_volatile=True),
        ),
        _PERSON_SIBLINGS,
        "person",
    ),
    "groceries": Template(
        "Grocery Food Lebensmittel",
        lambda w, t: [
            *draw_product_name(w, t)[:2],
            w.words.draw("foods", 30),
            str(w.rng.choice((1, 250, 330, 500))),
            "g",
        ],
        (
            BRAND,
            GTIN,
            Attribute(
                "ingredient contains zutat", Kind.TEXT, draw_words("foods", 1, 1), max_count=6
            ),
        ),
        _PRODUCT_SIBLINGS,
        "product",
    ),
    "stations": Template(
        "Station Stop Haltestelle",
        lambda w, t: [*draw_proper_name(w, t), w.words.draw("stops", 8).title()],
        (
            IN_TOWN,
            LOCATION,
            Attribute("line route linie", Kind.CATEGORY, draw_category("routes", 30), max_count=3),
        ),
        _PLACE_SIBLINGS,
        "proper",
    ),
    "events": Template(
        "Event Conference Veranstaltung",
        draw_edition_name,
        (IN_TOWN, DESCRIPTION, Attribute("startDate begins beginn", Kind.DATE, draw_date)),
        (
            Sibling(change_number, "startDate town"),
            Sibling(change_number, "startDate"),
            Sibling(add_variant_word),
        ),
    ),
}
"""The scorer is never trained on these."""
