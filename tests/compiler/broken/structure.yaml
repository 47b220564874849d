lattice: 1
name: structure
budget: {usd: two, token: 300}
nodes:
  intent:
    op: LLM_CLASIFY
    lables: [refund, other]
    model: small_exec
    min_confidence: 80
    timeout: 30 seconds
    retry: {attempts: "3"}
    out: intent
  reply:
    op: LLM_WRITE
    prompt: Answer {{ $vars.intent }} politely.
    when: $vars.intent == "refund"
    after: intent
    max_words: 40
    max_words: 50
    out: $vars.reply
  2nd: {op: PACK, value: $in.text +}
  helper: {op: AGENT, task: help, agent: helper, agents: [helper]}
  bare: just text
edges:
  - {from: intnet, to: helper}
  - {from: reply}
output: $vars.replay
