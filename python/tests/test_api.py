"""The public API: its listing in api/python.txt, its docstrings, and their examples."""

import doctest
import inspect
import os
import pickle
import types
import typing
from pathlib import Path

import pytest

import whilst

LISTING = Path(__file__).resolve().parents[2] / "api" / "python.txt"
HEADER = "# The public Python API. python/tests/test_api.py compares the package with it.\n"
PUBLIC = {name: getattr(whilst, name) for name in whilst.__all__}
SPECIAL = ["__enter__", "__exit__", "__len__", "__eq__", "__str__", "__arrow_c_stream__"]


def is_sealed(cls):
    return type(cls).__name__ == "Sealed"


def members(cls):
    special = SPECIAL if is_sealed(cls) else ["__init__", *SPECIAL]
    for name, member in sorted(vars(cls).items()):
        if name in special or not name.startswith("_"):
            member = getattr(member, "__func__", member)
            if isinstance(member, property | types.FunctionType):
                yield name, member


def spell(hint):
    """With aliases written out. `repr` would differ between versions of Python."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(map(spell, arguments), key=lambda word: (word == "None", word)))
    if origin is not None:
        return f"{spell(origin)}[{', '.join(map(spell, arguments))}]"
    if hint is types.NoneType:
        return "None"
    return getattr(hint, "__name__", None) or getattr(hint, "_name", None) or repr(hint)


def signature(name, function, indent=""):
    hints, parts = typing.get_type_hints(function), []
    for given in inspect.signature(function).parameters.values():
        if given.kind is given.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        stars = {given.VAR_POSITIONAL: "*", given.VAR_KEYWORD: "**"}.get(given.kind, "")
        hint = f": {spell(hints[given.name])}" if given.name in hints else ""
        default = "" if given.default is given.empty else f" = {given.default!r}"
        parts.append(stars + given.name + hint + default)
    inside = ", ".join(parts)
    if len(inside) > 70:
        inside = "".join(f"\n{indent}    {part}," for part in parts) + f"\n{indent}"
    return f"{indent}def {name}({inside}) -> {spell(hints['return'])}"


def describe(name, item):
    if not isinstance(item, type):
        yield signature(name, item)
        return
    is_options = typing.is_typeddict(item)
    bases = [base.__name__ for base in item.__bases__ if base is not object]
    bases = ["TypedDict", f"total={item.__total__}"] if is_options else bases
    title = f"class {name}({', '.join(bases)})" if bases else f"class {name}"
    yield title + ("  # no constructor" if is_sealed(item) else "")
    for attribute, hint in typing.get_type_hints(item).items():
        if not attribute.startswith("_"):
            yield f"    {attribute}: {spell(hint)}"
    for attribute, member in members(item):
        if isinstance(member, property):
            yield f"    {attribute}: {spell(typing.get_type_hints(member.fget)['return'])}"
        elif attribute != "__eq__" or "return" in member.__annotations__:
            yield signature(attribute, member, "    ")
        else:
            yield "    def __eq__(self, other: object) -> bool"  # A dataclass wrote it.


def everything():
    for name, item in PUBLIC.items():
        yield name, item
        if isinstance(item, type):
            yield from ((f"{name}.{attribute}", member) for attribute, member in members(item))


def test_the_package_is_as_listed():
    items = ["\n".join(describe(name, item)) for name, item in PUBLIC.items()]
    version = f"__version__: {type(whilst.__version__).__name__}"
    listing = "\n\n".join([HEADER + version, *items]) + "\n"
    if os.environ.get("WHILST_BLESS") == "1":
        LISTING.write_text(listing, "utf-8")
    advice = "The API may only grow. If it has, run this test again with WHILST_BLESS=1."
    assert listing == LISTING.read_text("utf-8"), advice


def test_nothing_else_looks_public():
    assert [name for name in dir(whilst) if not name.startswith("_")] == sorted(whilst.__all__)
    assert {item.__module__ for item in PUBLIC.values()} == {"whilst"}


def test_only_the_package_makes_its_answers(shop, unpaid):
    for cls in filter(is_sealed, PUBLIC.values()):
        with pytest.raises(TypeError, match="no constructor"):
            cls()
    summary = shop.replay(unpaid).summary
    assert pickle.loads(pickle.dumps(summary)) == summary


def test_optional_arguments_are_named_so_that_more_can_be_added():
    for name, item in everything():
        if inspect.isfunction(item) and not name.endswith("__arrow_c_stream__"):
            for given in inspect.signature(item).parameters.values():
                assert given.default is given.empty or given.kind is given.KEYWORD_ONLY, name


def test_everything_has_a_docstring():
    assert [name for name, item in everything() if not item.__doc__ and "__eq__" not in name] == []
    for cls in (item for item in PUBLIC.values() if isinstance(item, type)):
        for attribute in typing.get_type_hints(cls):
            assert attribute.startswith("_") or f" {attribute}: " in cls.__doc__


EXAMPLES = {name: item.__doc__ for name, item in everything() if ">>>" in (item.__doc__ or "")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name):
    text = (EXAMPLES["Store"] + "\n\n" if name.startswith("Store.") else "") + EXAMPLES[name]
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 and outcome.failed == 0
