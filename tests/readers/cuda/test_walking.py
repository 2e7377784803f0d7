"""The walk of libclang's tree gives the same, whether its callback is Python's or compiled."""

import platform
from contextlib import closing
from ctypes import sizeof

import pytest
from clang import cindex

from cudabuiltins.readers.cuda.clang import libclang, walking
from cudabuiltins.readers.cuda.clang.libclang import K

CODE = """
    template <int N> int scaled(int a) { return a * N; }
    int f(int a, int b = 2) {
      struct Local { int g() { return scaled<3>(1); } };
      auto add = [a, &b](int c) { return scaled<2>(a) + b + c; };
      int list[] = {1, a ?: b, add(3)};
      for (int each : list) a += each;
"""
CODE += "a = scaled<1>(a + 1);" * 500 + "return a; }"


@pytest.fixture(params=[float("inf"), 700, 0], ids=["python", "compiled on the way", "compiled"])
def walker(request, monkeypatch):
    walker = walking.Walker(request.param)
    monkeypatch.setattr(walking, "_walker", walker)
    yield
    assert isinstance(walker._visitor, int) == (request.param < 1000 and platform.machine() == "x86_64")


def parsed(code):
    return closing(libclang.Unit("a.cpp", [], {"a.cpp": code.encode()}))


def functions(unit):
    found = walking.select(unit.cursor, walking.plan(keep=[K.FUNCTION]))
    return {libclang.spelling(each): each for each in found}


def entries(cursor, found, parent=0):
    """By libclang's own bindings."""
    index = len(found)
    found.append(None)
    for child in cursor.get_children():
        entries(child, found, index)
    found[index] = (cursor.kind.value, parent, len(found) - 1)
    return found


def test_a_subtree_is_what_the_official_bindings_see(walker):
    *_, function = cindex.Index.create().parse("a.cpp", unsaved_files=[("a.cpp", CODE)]).cursor.get_children()
    with parsed(CODE) as unit:
        data = walking.subtree(functions(unit)["f"])
    found = (walking.Entry * (len(data) // sizeof(walking.Entry))).from_buffer_copy(data)
    assert [(each.cursor.kind, each.parent, each.last) for each in found] == entries(function, [])


def test_a_plan_keeps_some_kinds_and_stays_out_of_others(walker):
    calls = walking.plan(keep=[K.CALL, K.LAMBDA], descend=walking.all_but([K.LAMBDA, K.STRUCT]))
    with parsed(CODE) as unit:
        names = [libclang.spelling(each) for each in walking.select(functions(unit)["f"], calls)]
    assert names == ["", "operator()", *["scaled"] * 500]


def test_a_tree_past_the_limit_is_refused_and_the_next_is_walked(walker, monkeypatch):
    monkeypatch.setattr(walking, "MAX_DEPTH", 50)
    chains = (f"int f{terms}(int a) {{ return a{' + a' * terms}; }}" for terms in (60, 40))
    with parsed(CODE + "".join(chains)) as unit:
        first, deep, shallow = map(functions(unit).get, ("f", "f60", "f40"))
        walking.subtree(first)
        with pytest.raises(walking.TooDeep):
            walking.subtree(deep)
        assert len(walking.subtree(shallow)) > 120 * sizeof(walking.Entry)
