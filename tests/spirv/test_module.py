import re

import binaries
import oracles

from shaderlab.spirv import grammar, stages
from shaderlab.spirv.module import Module, string
from shaderlab.spirv.table import decode, decode_one


def test_views_agree_with_spirv_dis():
    modules = list(binaries.samples().values())
    table, _ = decode(modules)
    for m, spirv in enumerate(modules):
        text = oracles.run("spirv-dis", "--raw-id", "--no-indent", "-", input=spirv).stdout.decode()
        view = Module(table, m)
        lines = re.findall(r"^(?:%(\d+) = )?(Op\w+)(?: %(\d+))?", text, re.M)
        for inst, (result, name, operand) in zip(view.preamble + view.body, lines, strict=True):
            assert (inst.id, inst.opcode) == (int(result or 0), grammar.values("Op")[name])
            assert not inst.type or inst.type == int(operand)
            assert (
                inst.args
                == view.words[inst.offset :][: view.words[inst.offset] >> 16][1:].tolist()[
                    bool(inst.id) + bool(inst.type) :
                ]
            )
        entries = re.findall(r'^OpEntryPoint (\w+) %(\d+) "(.*)"(.*)', text, re.M)
        assert view.entry_points == [
            (name, stages.OF_MODEL[model], int(function), [int(i[1:]) for i in rest.split()])
            for model, function, name, rest in entries
        ]
        for target, member, name in re.findall(r'^Op(?:Member)?Name %(\d+) (\d+ )?"(.*)"', text, re.M):
            assert view.debug_names[int(target), int(member) if member else None] == name
        for target, member, mark, value in re.findall(
            r"^Op(?:Member)?Decorate %(\d+) (\d+ )?(\w+) (\d+)$", text, re.M
        ):
            assert view.decorations(int(target), int(member) if member else None)[mark] == [int(value)]


def test_decoration_groups_and_modes():
    spirv = oracles.assemble("""
        OpEntryPoint GLCompute %1 "größe"
        OpExecutionMode %1 LocalSize 8 4 1
        OpDecorate %2 Offset 16
        %2 = OpDecorationGroup
        OpGroupDecorate %2 %3
        OpGroupMemberDecorate %2 %4 1
        %1 = OpFunction %5 None %6
        OpFunctionEnd""")
    view = Module(decode_one(spirv))
    [entry] = view.entry_points
    assert (entry.name, view.modes(entry)) == ("größe", {"LocalSize": [8, 4, 1]})
    assert view.decorations(3) == view.decorations(4, 1) == {"Offset": [16]}
    assert view.decorations(4) == view.decorations(4, 0) == {}


def test_strings():
    assert string([0x64636261, 0, 7]) == ("abcd", 2)
    assert string([0x00FF6261]) == ("ab\ufffd", 1)
    assert string([0x64636261])[0] == "abcd"
