"""MindSpore's memory_usage_RANK.pb in `protoc --decode_raw`, for lack of a tool of MindSpore's."""

import subprocess

from recorded import ExportCase

MIB = 1 << 20


def decode(path):
    """A message maps field numbers to lists of values."""
    text = subprocess.check_output(["protoc", "--decode_raw"], input=path.read_bytes()).decode()
    stack = [{}]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            stack.pop()
            continue
        field, value = line.split(" ", 1)
        value = {} if value == "{" else int(value) if value.isdigit() else value.strip('"')
        stack[-1].setdefault(int(field.rstrip(":")), []).append(value)
        if isinstance(value, dict):
            stack.append(value)
    return stack[0]


class MemoryUsage(ExportCase):
    def test_tensors_live_from_node_to_node(self):
        memory = decode(self.export(self.job, ".mindspore") / "rank1/memory_usage_1.pb")
        (graph,) = memory[1]
        self.assertEqual((graph[1], graph[2]), ([7], [MIB]))
        self.assertGreater(memory[2][0], self.peak_bytes(1))

        nodes = graph[3]
        self.assertEqual([node[2] for node in nodes], [[number] for number in range(16)])
        self.assertEqual([node[1][0] for node in nodes[1:]], ["load", "layer", "backward"] * 5)

        lives = {tensor[1][0]: (*tensor[2], *tensor[4], *tensor[5]) for tensor in graph[4]}
        expected = {nodes[0][4][0]: (MIB, 0, 15)}
        for load in range(1, 16, 3):
            layer, backward = load + 1, load + 2
            expected[nodes[load][3][0]] = MIB, load, backward
            expected[nodes[layer][4][0]] = MIB, layer, backward
            expected[nodes[layer][5][0]] = MIB, layer, layer
        self.assertEqual(lives, expected)
