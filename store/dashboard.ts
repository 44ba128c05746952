// What `dash` stores under dashboard/: one file for each running server, the origin that pushes link to, and the token
// for that origin. The token has its own file, so that the code which builds a push never reads it.

import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { InferOutput } from "valibot";
import { writeJson } from "./files";
import { type Format, readStored, timestampSchema } from "./format";
import { v } from "./valibot";

const tokenSchema = v.pipe(v.string(), v.regex(/^[0-9a-f]{48}$/));
const originSchema = v.pipe(v.string(), v.regex(/^https:\/\/[!-~]+$/));

const serverSchema = v.object({
	version: v.literal(1),
	pid: v.number(),
	startedAt: timestampSchema,
	port: v.number(),
	token: tokenSchema,
	/** The value of `--url`. */
	origin: v.nullable(originSchema),
});
const linkSchema = v.object({ version: v.literal(1), origin: originSchema });
const originTokenSchema = v.object({ version: v.literal(1), origin: originSchema, token: tokenSchema });

export type DashboardServer = InferOutput<typeof serverSchema>;

const SERVER_FORMAT: Format<DashboardServer> = { 1: serverSchema };
const LINK_FORMAT: Format<InferOutput<typeof linkSchema>> = { 1: linkSchema };
const ORIGIN_TOKEN_FORMAT: Format<InferOutput<typeof originTokenSchema>> = { 1: originTokenSchema };

const getPath = (directory: string, name = ""): string => join(directory, "dashboard", name);
const getServerPath = (directory: string, port: number): string => getPath(directory, `server-${port}.json`);

/** Includes the files that killed servers left behind. */
export function readServerFiles(directory: string): DashboardServer[] {
	const names = existsSync(getPath(directory)) ? readdirSync(getPath(directory)) : [];
	return names
		.filter(name => /^server-\d+\.json$/.test(name))
		.map(name => readStored(SERVER_FORMAT, getPath(directory, name)))
		.flatMap(stored => (stored.kind === "ok" ? stored.value : []));
}

export function writeServerFile(directory: string, server: DashboardServer): void {
	writeJson(getServerPath(directory, server.port), server);
}

export function removeServerFile(directory: string, port: number): void {
	rmSync(getServerPath(directory, port), { force: true });
}

/** Returns the stored token if it was issued for `origin`. */
export function readOriginToken(directory: string, origin: string): string | undefined {
	const stored = readStored(ORIGIN_TOKEN_FORMAT, getPath(directory, "token.json"));
	return stored.kind === "ok" && stored.value.origin === origin ? stored.value.token : undefined;
}

export function writeOriginToken(directory: string, origin: string, token: string): void {
	writeJson(getPath(directory, "token.json"), { version: 1, origin, token });
}

export function removeOriginToken(directory: string): void {
	rmSync(getPath(directory, "token.json"), { force: true });
}

/** Sets the origin that pushes link to. Null removes the link. */
export function writeLinkOrigin(directory: string, origin: string | null): void {
	if (origin) writeJson(getPath(directory, "link.json"), { version: 1, origin });
	else rmSync(getPath(directory, "link.json"), { force: true });
}

/** Returns the URL of the session's card, or of the page if there is no `sessionId`. Undefined without `dash --url`. */
export function getSessionLink(directory: string, sessionId?: string): string | undefined {
	const stored = readStored(LINK_FORMAT, getPath(directory, "link.json"));
	if (stored.kind !== "ok") return undefined;
	return `${stored.value.origin}/${sessionId ? `#session=${encodeURIComponent(sessionId)}` : ""}`;
}
