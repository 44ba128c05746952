// deadlines.json: the times set by `up --until`. Launched sessions read it before each request. The file exists only
// while a deadline is set, so one that cannot be read means that work may have to stop.

import { existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { InferOutput } from "valibot";
import { UserError } from "../errors";
import { writeJson } from "./files";
import { describeParseError, type Format, readStored, timestampSchema } from "./format";
import type { Launch } from "./record";
import { v } from "./valibot";

const fileSchema = v.object({
	version: v.literal(1),
	/** Applies to every name that is not in `named`. */
	default: v.nullable(timestampSchema),
	/** From `up <name>`. `name` is a repository's or a launched session's. */
	named: v.array(v.object({ name: v.string(), until: v.nullable(timestampSchema) })),
});

export type Deadlines = InferOutput<typeof fileSchema>;

const DEADLINES_FILE: Format<Deadlines> = { 1: fileSchema };
export const NO_DEADLINES: Deadlines = { version: 1, default: null, named: [] };

const getDeadlinesPath = (directory: string): string => join(directory, "deadlines.json");

/** If the file cannot be read, every deadline counts as passed, at the time when the file was written. */
export function readDeadlines(directory: string): Deadlines {
	const path = getDeadlinesPath(directory);
	const stored = readStored(DEADLINES_FILE, path);
	if (stored.kind === "ok") return stored.value;
	// An inaccessible directory shows no file, and must not pause a session that has no deadline.
	if (stored.kind === "missing" || !existsSync(path)) return NO_DEADLINES;
	const writtenAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
	return { ...NO_DEADLINES, default: Math.floor(Math.min(writtenAt, Date.now())) };
}

/** Throws if the file is from a later release, or if it is damaged and the caller does not replace the deadline. */
export function requireReadableDeadlines(directory: string, isReplacing: boolean): void {
	const path = getDeadlinesPath(directory);
	const stored = readStored(DEADLINES_FILE, path);
	if (stored.kind === "ok" || stored.kind === "missing" || (stored.kind === "damaged" && isReplacing)) return;
	const remedy = stored.kind === "damaged" ? ' Run "up --until <time>" or "up --no-until".' : "";
	throw new UserError(`Launched work is paused, since ${path} cannot be read: ${describeParseError(stored)}.${remedy}`);
}

export function writeDeadlines(directory: string, deadlines: Deadlines): void {
	if (Bun.deepEquals(deadlines, NO_DEADLINES)) rmSync(getDeadlinesPath(directory), { force: true });
	else writeJson(getDeadlinesPath(directory), deadlines);
}

export function getDeadline(deadlines: Deadlines, name: string): number | undefined {
	const entry = deadlines.named.find(other => other.name === name);
	return (entry ? entry.until : deadlines.default) ?? undefined;
}

/** Returns the name that selects a launched session's deadline. For a task, that is its repository's. */
export function getDeadlineName({ name, taskId }: Launch): string {
	return taskId === undefined ? name : name.replace(/-task-\d+$/, "");
}
