lattice: 1
name: colon
nodes:
  a:
    op: HUMAN
    ask: Refund this: yes or no?
