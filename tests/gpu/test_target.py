import itertools
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest

from shaderlab.gpu.target import Target, catalogue

LINES = Path(__file__).with_name("llvm_processors.txt").read_text().splitlines()
LLVM = [line.split() for line in LINES if not line.startswith("#")]


def variants(target):
    features = target.entry.features.split()
    for values in itertools.product([None, False, True], repeat=len(features)):
        yield Target(target.name, **dict(zip(features, values, strict=True)))


@pytest.mark.parametrize(
    ("text", "printed", "llvm_features"),
    [
        ("gfx90a:xnack+:sramecc+", "gfx90a:sramecc+:xnack+", "+xnack,+sramecc"),
        ("gfx90a:sramecc+xnack+", "gfx90a:sramecc+:xnack+", "+xnack,+sramecc"),
        ("gfx906:sramecc-", "gfx906:sramecc-", "-sramecc"),
        ("amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-", "-xnack"),
        ("amdgcn-amd-amdhsa-unknown-gfx90a:xnack-", "gfx90a:xnack-", "-xnack"),
        ("hipv4-amdgcn-amd-amdhsa--gfx9-4-generic:xnack+", "gfx9-4-generic:xnack+", "+xnack"),
        ("  GFX90A ", "gfx90a", ""),
        ("navi21", "gfx1030", ""),
        ("steamdeck", "gfx1033", ""),
        ("Steam Deck", "gfx1033", ""),
        ("RX 7900 XTX", "gfx1100", ""),
        ("MI300X:xnack-", "gfx942:xnack-", "-xnack"),
        ("CDNA 3.5", "gfx950", ""),
        ("AMD CDNA 3.5", "gfx950", ""),
        ("Adreno 750", "adreno750", ""),
        ("a750", "adreno750", ""),
        ("Arc A750", "dg2", ""),
        ("H100", "gh100", ""),
        ("renoir", "gfx90c", ""),
    ],
)
def test_spellings(text, printed, llvm_features):
    target = Target.parse(text)
    assert (str(target), target.llvm_features) == (printed, llvm_features)


def test_architectures():
    expected = {
        **{"gfx908": "AMD CDNA 1", "gfx90a": "AMD CDNA 2", "gfx942": "AMD CDNA 3", "gfx950": "AMD CDNA 4"},
        **dict.fromkeys(["gfx1010", "gfx1011", "gfx1012"], "AMD RDNA 1"),
        **{"gfx1030": "AMD RDNA 2", "gfx1200": "AMD RDNA 4", "gfx1201": "AMD RDNA 4"},
    }
    assert {name: Target.parse(name).architecture for name in expected} == expected


def test_a_feature_is_on_off_or_any():
    targets = [Target.parse(text) for text in ("gfx906", "gfx906:xnack-", "gfx906:xnack+")]
    assert [target.xnack for target in targets] == [None, False, True]
    assert len(set(targets)) == 3


def test_generic_targets():
    names = ("gfx10-3-generic", "gfx9-generic", "gfx90a", "gfx1100", "dg2")
    found = [(target.generic, target.major) for target in map(Target.parse, names)]
    assert found == [(True, 10), (True, 9), (False, 9), (False, 11), (False, None)]


def test_chips_of_one_processor_stay_apart():
    chips = [Target.parse(name) for name in ("polaris10", "polaris12", "fiji")]
    assert {target.processor for target in chips} == {"gfx803"}
    assert [str(target) for target in chips] == ["gfx803", "polaris12", "fiji"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gfx9999", "Unknown target 'gfx9999': did you mean gfx909"),
        ("steamdek", "did you mean Steam Deck"),
        ("", "Unknown target"),
        ("gfx90a:foo+", r"Unknown feature 'foo\+'.*xnack\+"),
        ("gfx90a:xnack", "Unknown feature 'xnack'"),
        ("gfx90a:", "Unknown feature ''"),
        ("gfx90a:xnack+:xnack-", "xnack is given twice"),
        ("gfx90a:xnack+xnack+", "xnack is given twice"),
        ("gfx1030:sramecc+", "gfx1030 does not support sramecc"),
        ("gfx1010:sramecc-", "it has xnack"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        Target.parse(text)


def test_the_catalogue_equals_llvms_list():
    for name, processor, *features in LLVM:
        target = Target.parse(name)
        assert (target.processor, target.entry.features.split()) == (processor, features), name
    assert {target.processor for target in catalogue() if target.vendor == "AMD"} == {row[1] for row in LLVM}


def test_every_target_round_trips_and_sorts():
    targets = [variant for target in catalogue() for variant in variants(target)]
    assert len(set(map(str, targets))) == len(targets)
    assert [Target.parse(str(target)) for target in targets] == targets == pickle.loads(pickle.dumps(targets))
    ordered = sorted(random.Random(1).sample(targets, len(targets)))
    assert ordered == sorted(targets)
    assert [target for target in ordered if ":" not in str(target)] == catalogue()


def test_architectures_are_contiguous_and_vendors_alphabetical():
    runs = [name for name, _ in itertools.groupby(target.architecture for target in catalogue())]
    assert len(runs) == len(set(runs))
    assert all(Target.parse(name).architecture == name for name in runs)
    vendors = [target.vendor.lower() for target in catalogue()]
    assert vendors == sorted(vendors)


def test_every_product_finds_its_own_chip():
    for target in catalogue():
        assert all(Target.parse(product) == target for product in target.products)


def test_mangled_ids_parse_or_raise_value_error():
    rng, parsed = random.Random(2), 0
    for _ in range(500):
        letters = list("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"[rng.choice([0, 19]) :])
        letters[rng.randrange(len(letters))] = rng.choice(["", *":+- \0é8x"])
        try:
            target = Target.parse("".join(letters))
        except ValueError:
            continue
        parsed += 1
        assert Target.parse(str(target)) == target
    assert 0 < parsed < 500


def test_it_imports_no_heavy_library():
    code = "import sys, shaderlab.gpu.drivers; print({'pandas', 'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
