// The control socket's server, which runs inside omp.

import { chmodSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { getErrorMessage } from "../errors";
import type { CommandResult } from "../session/command";
import { parseStored } from "../store/format";
import type { SessionRecord } from "../store/record";
import { COMMAND_FORMAT, type ControlCommand, formatHandshake, readLines } from "./protocol";
import { acquireSocketAddress } from "./socket-address";

export type CommandHandler = (command: ControlCommand) => Promise<CommandResult>;

async function executeLine(line: string, executeCommand: CommandHandler): Promise<CommandResult> {
	try {
		const parsed = parseStored(COMMAND_FORMAT, JSON.parse(line));
		if (parsed.kind === "ok") return await executeCommand(parsed.value);
		return { ok: false, text: "It runs another version of omp-auto-resume. Restart that omp." };
	} catch (error) {
		return { ok: false, text: getErrorMessage(error) };
	}
}

export function startControlServer(
	path: string,
	executeCommand: CommandHandler,
	onError: (error: unknown) => void,
	getUnsavedRecord?: () => SessionRecord | undefined,
): Server {
	const server = createServer(socket => {
		socket.unref().on("error", () => socket.destroy());
		readLines(socket, async line => socket.end(`${JSON.stringify(await executeLine(line, executeCommand))}\n`));
		socket.write(formatHandshake(getUnsavedRecord?.()));
	});
	const { address, release } = acquireSocketAddress(path);
	server
		.on("close", release)
		.on("error", onError)
		.listen(address, () => {
			try {
				chmodSync(path, 0o600);
			} catch (error) {
				onError(error);
			}
		});
	return server.unref();
}
