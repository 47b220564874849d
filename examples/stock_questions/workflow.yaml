lattice: 1
name: stock-questions
description: Answers a question from the warehouse's tools.

input:
  type: object
  required: [question]
  properties:
    question: {type: string, maxLength: 300}

budget: {tokens: 20000, prove: false}   # A cap on each question.

nodes:
  ask:
    op: AGENT
    agent: clerk
    task: $in.question
    out: $vars.answer

output:
  answer: $vars.answer
  score: $ctx.nodes.ask.confidence
