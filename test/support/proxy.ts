// omp behaves differently behind a custom base URL, so the tests set its proxy variables instead. This proxy sends
// the providers' hosts to the mock provider and refuses every other one.

import { connect, createServer } from "node:net";
import { generate } from "selfsigned";

const HOSTS = ["api.anthropic.com", "chatgpt.com"];

const pems = await generate([{ name: "commonName", value: "mock-provider" }], {
	keyType: "ec",
	algorithm: "sha256",
	extensions: [
		{ name: "basicConstraints", cA: true },
		{ name: "subjectAltName", altNames: HOSTS.map(value => ({ type: 2, value })) },
	],
});

/** Generated for each run, and trusted only by the omp processes that the run starts. */
export const tls = { cert: pems.cert, key: pems.private };

export function startProxy(providerPort, isOffline) {
	const server = createServer(client => {
		client.on("error", () => {});
		client.on("data", () => isOffline() && client.destroy());
		client.once("data", head => {
			if (client.destroyed) return;
			if (!HOSTS.some(host => String(head).startsWith(`CONNECT ${host}:443 `))) {
				return client.end("HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n");
			}
			const upstream = connect(providerPort, "127.0.0.1").on("error", () => client.destroy());
			client.write("HTTP/1.1 200 OK\r\n\r\n");
			client.pipe(upstream).pipe(client);
		});
	});
	return server.listen(0, "127.0.0.1");
}
