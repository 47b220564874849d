lattice: 1
name: nesting
nodes:
  each:
    op: MAP
    over: $in.lines
    as: line
    body:
      nodes:
        a: {op: PACK, value: $tmp.lines, out: $vars.total}
        b: {op: PACK, value: 1, out: $tmp.line}
        c: {op: PACK, value: 1, out: $tmp.inner}
      output: $tmp.inner
    out: $vars.all
  leak: {op: PACK, value: $tmp.inner, after: each}
  count:
    op: LOOP
    start: 0
    until: $out
    max_rounds: 3
    body: {nodes: {}, output: $tmp.previous + 1}
  text: {op: MAP, over: lines, max_items: 3, body: {nodes: {}, output: 1}}
  callee: {op: CALL, workflow: parts/callee.yaml, input: {txt: hello}, after: each}
  outside: {op: CALL, workflow: ../../../pyproject.toml}
output: null
