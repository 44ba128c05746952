// The control socket's protocol: the server sends a handshake line, the client one command, and the server one result.
// Each is a line of JSON. Commands are not stored, so they are never replayed.

import type { Socket } from "node:net";
import type { InferOutput } from "valibot";
import type { Format } from "../store/format";
import { parseRecord, type SessionRecord, serializeRecord } from "../store/record";
import { v } from "../store/valibot";

const actionSchema = v.variant("type", [
	v.object({ type: v.picklist(["resume", "cancel", "listDialogs"]) }),
	v.object({
		type: v.literal("answerApproval"),
		approvalId: v.string(),
		isApproved: v.boolean(),
		reason: v.optional(v.string()),
	}),
	/** `queue` runs `text` as a separate run, after the current one. With `isGoal`, that run is in goal mode. */
	v.object({ type: v.picklist(["send", "queue"]), text: v.string(), isGoal: v.optional(v.boolean()) }),
	/** Reads the usage report, and returns whatever could stall an unattended run. */
	v.object({ type: v.literal("preflight") }),
	/** The client is about to terminate this omp. */
	v.object({ type: v.literal("expectExit"), by: v.picklist(["user", "down"]) }),
]);
/** A command with the `requestId` of an earlier one is not executed again. */
const requestSchema = v.intersect([actionSchema, v.object({ requestId: v.optional(v.string()) })]);
/** `id` is the session's. */
const commandSchema = v.intersect([requestSchema, v.object({ id: v.string() })]);

export type CommandAction = InferOutput<typeof requestSchema>;
export type ControlCommand = InferOutput<typeof commandSchema>;

export const COMMAND_FORMAT: Format<ControlCommand> = { 1: commandSchema };

export const MAX_TEXT_BYTES = 1_000_000;
/** JSON can take six characters for one byte. */
const MAX_LINE_LENGTH = 7 * MAX_TEXT_BYTES;

/** Calls `onLine` for each line from `socket`, and destroys the socket at a line over `MAX_LINE_LENGTH`. */
export function readLines(socket: Socket, onLine: (line: string) => void): void {
	let partialLine = "";
	socket.setEncoding("utf8").on("data", chunk => {
		const lines = (partialLine + chunk).split("\n");
		partialLine = lines.pop() ?? "";
		if (partialLine.length > MAX_LINE_LENGTH) socket.destroy();
		else lines.forEach(onLine);
	});
}

/** The handshake is "ready", or the session's record while that cannot be written to disk. */
export function formatHandshake(unsavedRecord: SessionRecord | undefined): string {
	return `${unsavedRecord ? JSON.stringify(serializeRecord(unsavedRecord)) : "ready"}\n`;
}

/** Returns the record in a handshake, or undefined if it has none that this release can read. */
export function parseHandshake(line: string): SessionRecord | undefined {
	const parsed = parseRecord(Bun.JSONL.parseChunk(line).values[0]);
	return parsed.kind === "ok" ? parsed.value : undefined;
}
