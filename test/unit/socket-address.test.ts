import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { isListening, sendCommand } from "../../ipc/client";
import { startControlServer } from "../../ipc/server";
import { acquireSocketAddress, MAX_SOCKET_PATH_BYTES } from "../../ipc/socket-address";
import { createTempDirectory } from "./helpers";

function createLongSocketPath() {
	const directory = join(createTempDirectory(), "日本語".repeat(15));
	mkdirSync(directory);
	return join(directory, "0123456789ab.sock");
}

test("a long path gets a short address, and releasing it leaves the socket", async () => {
	const path = createLongSocketPath();
	const server = startControlServer(path, async () => ({ ok: true, text: "Done." }), console.error);
	await once(server, "listening");
	const { address, release } = acquireSocketAddress(path);
	for (const used of [address, server.address()]) {
		expect(Buffer.byteLength(used)).toBeLessThanOrEqual(MAX_SOCKET_PATH_BYTES);
	}
	release();
	expect([existsSync(address), existsSync(path)]).toEqual([false, true]);
	expect(await sendCommand(path, "id", { type: "cancel" })).toEqual({ ok: true, text: "Done." });
	await once(server.close(), "close");
	expect(readdirSync(dirname(path))).toEqual([]);
});

test.runIf(process.platform === "linux")(
	"a server that is bound to the long path, as in 0.2.0, is reachable",
	async () => {
		const path = createLongSocketPath();
		const server = createServer(socket => socket.end()).listen(path);
		await once(server, "listening");
		expect(await isListening(path)).toBe(true);
		server.close();
	},
);
