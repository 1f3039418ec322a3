// Serves SmolLM2-135M-Instruct with llama.cpp. Both are installed into the cache on first use.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { cached, run } from "../lib/peers.ts";
import { eventually } from "../lib/poll.ts";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const LLAMA = "llama.cpp=9222";

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const aligned = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / 32) * 32);

/** GGUF's values, each after the number of its type. */
const typed = {
  whole: (value: number) => [u32(4), u32(value)],
  real: (value: number) => [u32(6), Buffer.from(Float32Array.of(value).buffer)],
  text: (value: string) => [u32(8), text(value)],
  integers: (values: number[]) => [
    u32(9),
    u32(5),
    u64(values.length),
    Buffer.from(Int32Array.from(values).buffer),
  ],
  texts: (values: string[]) => [
    u32(9),
    u32(8),
    u64(values.length),
    Buffer.concat(values.map(text)),
  ],
};

const RENAMED = {
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

/** Hugging Face keeps the two halves of each head's rotary pairs apart, and llama.cpp side by side. */
function interleave(matrix: Buffer, rows: number, headSize: number): Buffer {
  const width = matrix.length / rows;
  const source = (row: number) =>
    row - (row % headSize) + (row % 2) * (headSize / 2) + ((row % headSize) >> 1);
  return Buffer.concat(
    Array.from({ length: rows }, (_, row) =>
      matrix.subarray(source(row) * width, (source(row) + 1) * width),
    ),
  );
}

/** The publisher's bfloat16 weights as GGUF, unchanged. llama.cpp's own converter would need PyTorch. */
function toGguf(config: any, tokenizer: any, chatTemplate: string, weights: Buffer): Buffer[] {
  const special = new Set(tokenizer.added_tokens.map((token: any) => token.id));
  const tokens = Object.entries<number>(tokenizer.model.vocab).sort((a, b) => a[1] - b[1]);
  const settings = Object.entries({
    "general.architecture": typed.text("llama"),
    "llama.context_length": typed.whole(config.max_position_embeddings),
    "llama.embedding_length": typed.whole(config.hidden_size),
    "llama.feed_forward_length": typed.whole(config.intermediate_size),
    "llama.block_count": typed.whole(config.num_hidden_layers),
    "llama.attention.head_count": typed.whole(config.num_attention_heads),
    "llama.attention.head_count_kv": typed.whole(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": typed.real(config.rms_norm_eps),
    "llama.rope.freq_base": typed.real(config.rope_theta),
    "tokenizer.ggml.model": typed.text("gpt2"),
    "tokenizer.ggml.pre": typed.text("smollm"),
    "tokenizer.ggml.tokens": typed.texts(tokens.map(([token]) => token)),
    "tokenizer.ggml.token_type": typed.integers(tokens.map(([, id]) => (special.has(id) ? 3 : 1))),
    "tokenizer.ggml.merges": typed.texts(tokenizer.model.merges),
    "tokenizer.ggml.bos_token_id": typed.whole(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": typed.whole(config.eos_token_id),
    "tokenizer.chat_template": typed.text(chatTemplate),
  });
  const start = 8 + Number(weights.readBigUInt64LE());
  const { __metadata__, ...tensors } = JSON.parse(weights.subarray(8, start).toString());
  const header = [
    Buffer.from("GGUF"),
    u32(3),
    u64(Object.keys(tensors).length),
    u64(settings.length),
    ...settings.flatMap(([key, value]) => [text(key), ...value]),
  ];
  const data: Buffer[] = [];
  for (const [name, { shape, data_offsets }] of Object.entries<any>(tensors)) {
    let bytes = weights.subarray(start + data_offsets[0], start + data_offsets[1]);
    if (/[qk]_proj/.test(name))
      bytes = interleave(bytes, shape[0], config.hidden_size / config.num_attention_heads);
    // Norms must be float32.
    if (shape.length === 1)
      bytes = Buffer.from(
        Uint32Array.from({ length: shape[0] }, (_, index) => bytes.readUInt16LE(index * 2) << 16)
          .buffer,
      );
    const renamed = Object.entries(RENAMED).reduce(
      (current, [from, to]) => current.replace(from, to),
      name,
    );
    header.push(
      text(renamed),
      u32(shape.length),
      ...shape.toReversed().map(u64),
      u32(shape.length === 1 ? 0 : 30),
      u64(data.reduce((sum, { length }) => sum + length, 0)),
    );
    data.push(aligned(bytes));
  }
  return [aligned(Buffer.concat(header)), ...data];
}

/** Quantised to 8 bits, which is several times faster on a CPU. */
async function download(folder: string, programs: string): Promise<void> {
  const get = async (file: string) => {
    const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${MODEL}/resolve/main/${file}`;
    await run("curl", [
      "--fail",
      "--silent",
      "--show-error",
      "--location",
      "--retry",
      "3",
      "--output",
      join(folder, file),
      url,
    ]);
    return readFile(join(folder, file)).finally(() => rm(join(folder, file)));
  };
  const json = async (file: string) => JSON.parse((await get(file)).toString());
  const [config, tokenizer, { chat_template }] = await Promise.all(
    ["config.json", "tokenizer.json", "tokenizer_config.json"].map(json),
  );
  const original = join(folder, "original.gguf");
  await writeFile(
    original,
    toGguf(config, tokenizer, chat_template, await get("model.safetensors")),
  );
  await run(join(programs, "llama-quantize"), [
    original,
    join(folder, "model.gguf"),
    "Q8_0",
  ]).finally(() => rm(original));
}

export async function serveModel(): Promise<{ url: string } & Disposable> {
  const install = (folder: string) =>
    run("micromamba", [
      "create",
      "--yes",
      "--prefix",
      `${folder}/env`,
      "--override-channels",
      "--channel",
      "conda-forge",
      `${LLAMA}=cpu*`,
    ]);
  const programs = join(await cached(LLAMA, install), "env/bin");
  const model = await cached(MODEL, (folder) => download(folder, programs));
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");

  const flags = [
    "--model",
    join(model, "model.gguf"),
    "--port",
    `${port}`,
    "--ctx-size",
    "2048",
    "--parallel",
    "1",
    "--threads",
    "1",
    "--no-jinja",
    "--offline",
  ];
  const server = spawn(join(programs, "llama-server"), flags, { stdio: "ignore" });
  const url = `http://127.0.0.1:${port}`;
  await eventually(
    "llama.cpp",
    async () => server.exitCode !== null || (await fetch(`${url}/health`)).ok,
  );
  assert.equal(server.exitCode, null, `llama-server ${flags.join(" ")} ended`);
  return { url, [Symbol.dispose]: () => server.kill("SIGKILL") };
}
