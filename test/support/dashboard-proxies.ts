// Loopback proxies between the browser and the dashboard: a TCP tunnel that can fail, and a TLS reverse proxy.

import { connect, createServer } from "node:net";
import { PROXY_HOST } from "./dashboard";
import { tls } from "./proxy";

/** Forwards TCP to `upstreamPort`. Data for which `shouldHold` is true is collected in `heldData` and not forwarded. */
export function startTunnel(upstreamPort) {
	const sockets = [];
	const server = createServer(client => {
		if (!tunnel.isOpen) return client.destroy();
		const upstream = connect(Number(upstreamPort), "127.0.0.1");
		for (const socket of [client, upstream]) sockets.push(socket.on("error", () => {}));
		let isHolding = false;
		client.on("data", data => {
			isHolding ||= tunnel.shouldHold(String(data));
			if (isHolding) tunnel.heldData.push(data);
			else upstream.write(data);
		});
		client.on("close", () => upstream.destroy());
		upstream.pipe(client);
	}).listen(0, "127.0.0.1");
	const tunnel = {
		port: server.address().port,
		isOpen: true,
		shouldHold: () => false,
		heldData: [],
		dropConnections() {
			for (const socket of sockets.splice(0)) socket.destroy();
		},
		close: () => server.close(),
	};
	return tunnel;
}

/** Terminates TLS and forwards to `upstreamPort`, with the browser's Host unless `rewritesHost` is set. */
export function startTlsProxy() {
	const server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		tls,
		idleTimeout: 0,
		async fetch(request) {
			const { pathname, search } = new URL(request.url);
			const headers = new Headers(request.headers);
			if (proxy.rewritesHost) headers.delete("host");
			const init = { method: request.method, headers, body: request.body && (await request.bytes()) };
			return fetch(`http://127.0.0.1:${proxy.upstreamPort}${pathname}${search}`, init).catch(
				() => new Response("<h1>Bad Gateway</h1>", { status: 502 }),
			);
		},
	});
	const proxy = {
		origin: `https://${PROXY_HOST}:${server.port}`,
		upstreamPort: undefined,
		rewritesHost: false,
		close: () => server.stop(true),
	};
	return proxy;
}
