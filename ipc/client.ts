// The control socket's client, for the companion command and the dashboard.

import { connect } from "node:net";
import type { CommandResult } from "../session/command";
import { RESULT_TIMEOUT_MS } from "../session/command";
import { SECOND } from "../time";
import { type CommandAction, readLines } from "./protocol";
import { acquireSocketAddress, withSocketAddress } from "./socket-address";

/** Both allow for an omp that is starting on a busy machine, whose event loop can be blocked for many seconds. */
const HANDSHAKE_TIMEOUT_MS = 30 * SECOND;
const RESPONSE_TIMEOUT_MS = RESULT_TIMEOUT_MS + 50 * SECOND;
const NO_HANDSHAKE = "Its omp does not respond, so nothing was done.";

/** Sends `action` after the server's handshake. Without that check, a suspended omp would execute it hours later. */
export function sendCommand(path: string, sessionId: string, action: CommandAction): Promise<CommandResult> {
	const { promise, resolve } = Promise.withResolvers<CommandResult>();
	const { address, release } = acquireSocketAddress(path);
	const socket = connect(address);
	let isSent = false;
	const fail = (text: string) => resolve({ ok: false, text, ...(isSent && { unanswered: true }) });
	socket.setTimeout(HANDSHAKE_TIMEOUT_MS, () =>
		fail(isSent ? "The command was delivered, but its omp did not respond." : NO_HANDSHAKE),
	);
	socket.on("error", () => fail("That omp is not running."));
	socket.on("close", () => fail(`Control socket ${path} closed before a response.`));
	readLines(socket, line => {
		if (isSent) return resolve(JSON.parse(line));
		isSent = true;
		socket.setTimeout(RESPONSE_TIMEOUT_MS);
		socket.write(`${JSON.stringify({ ...action, version: 1, id: sessionId })}\n`);
	});
	return promise.finally(() => socket.destroy()).finally(release);
}

export async function isListening(path: string): Promise<boolean> {
	const socket = await withSocketAddress(path, unix => Bun.connect({ unix, socket: { data() {} } })).catch(
		() => undefined,
	);
	socket?.end();
	return socket !== undefined;
}
