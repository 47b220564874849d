"""Builds tiny GGUF models with random weights, in the shapes of other model families.

They know nothing, but llama.cpp runs them as it runs the real ones.
"""

from itertools import accumulate

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

WIDTH, HEADS, HEAD, LAYERS, WINDOW = 64, 2, 32, 6, 32
WORDS = ["user", "assistant", "system", "model", "label", " the", " is", " fine", '{"', '":', ' "']
HALF_A_CHARACTER = " म".encode()[:-1]
"""As in Qwen's vocabulary, this token ends in the middle of a Devanagari letter."""

TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\nOPENING{% endif %}"
)
PLAIN = TURNS.replace("OPENING", "")
MAY_THINK = TURNS.replace(
    "OPENING", "{% if not enable_thinking %}<think>\n\n</think>\n\n{% endif %}"
)
ALWAYS_THINKS = TURNS.replace("OPENING", "<think>\n")
CHANNELS = PLAIN.replace(
    "{{ m.role }}\n", "{{ m.role }}\n{% if m.role == 'assistant' %}final:\n{% endif %}"
)
NO_SYSTEM_TURN = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if loop.first or loop.previtem.role != 'system' %}"
    "<|im_start|>{{ 'model' if m.role == 'assistant' else 'user' }}\n{% endif %}"
    "{{ m.content }}{{ '\n\n' if m.role == 'system' else '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>model\n{% endif %}"
)
INLINE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
FAMILIES = {
    "qwen3": ("qwen3", "bytes", MAY_THINK),
    "gemma3": ("gemma3", "pieces", NO_SYSTEM_TURN),
    "qwen35": ("qwen35", "bytes", ALWAYS_THINKS),
    "lfm2": ("lfm2", "bytes", CHANNELS),
    "llama2": ("llama", "spaced pieces", INLINE),
}
"""Each family's architecture, vocabulary and chat template."""


def build(family, folder):
    architecture, vocabulary, template = FAMILIES[family]
    path = folder / f"{family}.gguf"
    writer = gguf.GGUFWriter(path, architecture)
    size = add_vocabulary(writer, vocabulary)
    writer.add_chat_template(template)
    add_network(writer, architecture)
    chance = np.random.default_rng(0)
    for name, shape in tensors(architecture, size).items():
        values = chance.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)
        if "norm" in name:
            values += 1
        writer.add_tensor(name, -np.abs(values) / 20 if name.endswith("ssm_a") else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def add_vocabulary(writer, kind):
    kinds = gguf.TokenType
    tokens = dict.fromkeys(["<unk>", "<s>", "<|im_end|>", "<|im_start|>"], kinds.CONTROL)
    if kind == "bytes":
        letters = bytes_to_unicode()
        words = [[letters[b] for b in each] for each in [*map(str.encode, WORDS), HALF_A_CHARACTER]]
        merges = {f"{start} {word[n + 1]}": 0 for word in words for n, start in starts(word)}
        tokens |= dict.fromkeys(["<think>", "</think>"], kinds.USER_DEFINED)
        tokens |= dict.fromkeys(letters.values(), kinds.NORMAL)
        tokens |= {merge.replace(" ", ""): kinds.NORMAL for merge in merges}
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("qwen35")
        writer.add_token_merges(list(merges))
    else:
        words = [each.replace(" ", "▁") for each in WORDS]
        tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
        tokens |= dict.fromkeys(map(chr, range(33, 127)), kinds.NORMAL)
        tokens |= {start: kinds.NORMAL for word in words for start in accumulate(word)}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([float(len(each)) for each in tokens])
        writer.add_add_space_prefix(kind == "spaced pieces")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(kind != "bytes")
    return len(tokens)


def starts(word):
    return enumerate(accumulate(word[:-1]))


def add_network(writer, architecture):
    writer.add_block_count(LAYERS)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv([0, HEADS] * (LAYERS // 2) if architecture == "lfm2" else HEADS)
    writer.add_key_length(HEAD)
    writer.add_value_length(HEAD)
    writer.add_layer_norm_rms_eps(1e-6)
    if architecture == "gemma3":
        writer.add_sliding_window(WINDOW)
    if architecture == "lfm2":
        writer.add_shortconv_l_cache(3)
    if architecture == "qwen35":
        writer.add_rope_dimension_sections([6, 5, 5, 0])
        writer.add_full_attention_interval(2)
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(WIDTH)
        writer.add_ssm_state_size(HEAD)
        writer.add_ssm_time_step_rank(HEADS)
        writer.add_ssm_group_count(HEADS)


def tensors(architecture, vocabulary):
    """Return each tensor's shape, by name."""
    row, square = (WIDTH,), (WIDTH, WIDTH)
    last_norm = "token_embd_norm" if architecture == "lfm2" else "output_norm"
    shapes = {"token_embd.weight": (vocabulary, WIDTH), f"{last_norm}.weight": row}
    shapes["output.weight"] = (vocabulary, WIDTH)
    norms = {
        "gemma3": ["ffn_norm", "post_attention_norm", "post_ffw_norm"],
        "qwen35": ["post_attention_norm"],
    }.get(architecture, ["ffn_norm"])
    attention = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], square)
    if architecture != "llama":
        attention |= {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
    if architecture == "qwen35":
        attention["attn_q"] = (2 * WIDTH, WIDTH)
    recurrent = {
        "lfm2": {
            "shortconv.conv": (WIDTH, 3),
            "shortconv.in_proj": (3 * WIDTH, WIDTH),
            "shortconv.out_proj": square,
        },
        "qwen35": {
            "attn_qkv": (3 * WIDTH, WIDTH),
            "attn_gate": square,
            "ssm_conv1d": (3 * WIDTH, 4),
            "ssm_dt": (HEADS,),
            "ssm_a": (HEADS,),
            "ssm_alpha": (HEADS, WIDTH),
            "ssm_beta": (HEADS, WIDTH),
            "ssm_norm": (HEAD,),
            "ssm_out": square,
        },
    }.get(architecture, attention)
    for layer in range(LAYERS):
        parts = dict.fromkeys(["attn_norm", *norms], row) | (attention if layer % 2 else recurrent)
        parts |= dict.fromkeys(["ffn_gate", "ffn_up", "ffn_down"], square)
        for name, shape in parts.items():
            suffix = {"ssm_a": "", "ssm_dt": ".bias"}.get(name, ".weight")
            shapes[f"blk.{layer}.{name}{suffix}"] = shape
    return shapes
