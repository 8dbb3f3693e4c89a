"""Each relation in plain words, as what the object is to the subject, with the types it fits."""

# By (subject type, object type), then by Wikidata property.
DOCRED = {
    ("PER", "LOC"): {
        "P19": "place of birth",
        "P20": "place of death",
        "P27": "country of citizenship",
        "P551": "place of residence",
    },
    ("PER", "TIME"): {"P569": "date of birth", "P570": "date of death"},
    ("PER", "PER"): {
        "P26": "spouse",
        "P22": "parent",
        "P25": "parent",
        "P40": "child",
        "P3373": "sibling",
    },
    ("PER", "ORG"): {
        "P108": "employer",
        "P69": "school attended",
        "P102": "political party",
        "P54": "sports team",
    },
    ("ORG", "LOC"): {"P159": "headquarters", "P17": "home country", "P740": "place of founding"},
    ("ORG", "PER"): {"P112": "founder", "P488": "chairperson", "P527": "member"},
    ("ORG", "TIME"): {"P571": "date of founding", "P576": "date of dissolution"},
    ("ORG", "ORG"): {"P749": "parent organisation", "P355": "subsidiary"},
}

_CITY = {"CITY", "LOCATION"}
_STATE = {"STATE_OR_PROVINCE", "LOCATION"}
_COUNTRY = {"COUNTRY", "NATIONALITY", "LOCATION"}
_BODY = {"ORGANIZATION", "COUNTRY", "LOCATION", "STATE_OR_PROVINCE", "CITY"}

# Re-TACRED's labels, each with the object types that it takes.
TACRED = {
    "org:alternate_names": ("other name", {"ORGANIZATION", "MISC"}),
    "org:city_of_branch": ("city of a branch", _CITY),
    "org:country_of_branch": ("country of a branch", _COUNTRY),
    "org:dissolved": ("date of dissolution", {"DATE"}),
    "org:founded": ("date of founding", {"DATE"}),
    "org:founded_by": ("founder", {"PERSON", "ORGANIZATION"}),
    "org:member_of": ("body that it belongs to", _BODY),
    "org:members": ("member", _BODY),
    "org:number_of_employees/members": ("number of employees or members", {"NUMBER"}),
    "org:political/religious_affiliation": ("politics or religion", {"RELIGION", "IDEOLOGY"}),
    "org:shareholders": ("shareholder", {"PERSON", "ORGANIZATION"}),
    "org:stateorprovince_of_branch": ("state or province of a branch", _STATE),
    "org:top_members/employees": ("leader or top employee", {"PERSON"}),
    "org:website": ("website", {"URL"}),
    "per:age": ("age", {"NUMBER", "DURATION"}),
    "per:cause_of_death": ("cause of death", {"CAUSE_OF_DEATH"}),
    "per:charges": ("criminal charge", {"CRIMINAL_CHARGE"}),
    "per:children": ("child", {"PERSON"}),
    "per:cities_of_residence": ("city of residence", _CITY),
    "per:city_of_birth": ("city of birth", _CITY),
    "per:city_of_death": ("city of death", _CITY),
    "per:countries_of_residence": ("country of residence", _COUNTRY),
    "per:country_of_birth": ("country of birth", _COUNTRY),
    "per:country_of_death": ("country of death", _COUNTRY),
    "per:date_of_birth": ("date of birth", {"DATE"}),
    "per:date_of_death": ("date of death", {"DATE"}),
    "per:employee_of": ("employer", _BODY),
    "per:identity": ("the same person", {"PERSON", "MISC"}),
    "per:origin": ("nationality or origin", _COUNTRY),
    "per:other_family": ("other relative", {"PERSON"}),
    "per:parents": ("parent", {"PERSON"}),
    "per:religion": ("religion", {"RELIGION"}),
    "per:schools_attended": ("school attended", {"ORGANIZATION"}),
    "per:siblings": ("sibling", {"PERSON"}),
    "per:spouse": ("spouse", {"PERSON"}),
    "per:stateorprovince_of_birth": ("state or province of birth", _STATE),
    "per:stateorprovince_of_death": ("state or province of death", _STATE),
    "per:stateorprovinces_of_residence": ("state or province of residence", _STATE),
    "per:title": ("job title", {"TITLE"}),
}


def tacred_choices(subject_type: str, object_type: str) -> list[str]:
    prefix = subject_type[:3].lower()
    return [
        words
        for label, (words, object_types) in TACRED.items()
        if label.startswith(prefix) and object_type in object_types
    ]
