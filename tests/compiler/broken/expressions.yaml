lattice: 1
name: expressions
nodes:
  a:
    op: PACK
    value:
      - len($in.items)
      - Dear $in.name, hello
      - "{{ $in.greeting }} $in.name"
      - $in.name is here
      - Hello {{ $in.name
      - $5 off, and this is fine
      - {$literal: "$in.name and {{ this }} are fine"}
      - >
        A folded line, and then
        {{ $in.a +* 2 }} on the next.
    checks:
      - $in.a = 1
      - $in.a > 1 && $in.b
      - 1 < $in.a < 3
      - "{{ $in.a }}"
      - $in.a == "open
      - $in.name.lower() == "x"
      - $in.a == True
output: null
