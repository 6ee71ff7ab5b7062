// Run a WebAssembly program that uses WASI: node wasi.cjs PROGRAM [ARGUMENT...]
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

// Some versions of node free a program's memory too early in their fast path for system calls.
require("node:v8").setFlagsFromString("--no-turbo-fast-api-calls");

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, preopens: { ".": "." }, returnOnExit: true });
const program = new WebAssembly.Module(readFileSync(args[0]));
const instance = new WebAssembly.Instance(program, { wasi_snapshot_preview1: wasi.wasiImport });
process.exitCode = wasi.start(instance);
