// Runs the WebAssembly trace processor of a Perfetto UI, as the browser's worker would:
// `node engine.js FOLDER` reads RPC requests from stdin, and writes the replies to stdout.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];
process.on("uncaughtException", (error) => {
  console.error(error.stack); // without the line of source, which is the whole bundle
  process.exit(1);
});

const worker = vm.createContext({
  WorkerGlobalScope: class {},
  location: { href: "" },
  console: new console.Console(process.stderr),
  // Its one request is for the module beside it.
  XMLHttpRequest: class {
    open(method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
  crypto: require("crypto").webcrypto,
  ...{ Uint8Array, TextDecoder, TextEncoder, performance },
  ...{ setTimeout, clearTimeout, setInterval, clearInterval },
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

// Once nothing else is left to do, the engine has loaded.
process.once("beforeExit", () => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
