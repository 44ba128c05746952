// Parses a stored value with the schema for its version. The schema for an older version ends in a migration.

import { readFileSync } from "node:fs";
import type { GenericSchema } from "valibot";
import { getErrorMessage } from "../errors";
import { v } from "./valibot";

/** The schema for each version that has been released. */
export type Format<T> = Record<number, GenericSchema<unknown, T>>;

export type ParseError = { kind: "later" } | { kind: "damaged"; detail: string };
export type ParseResult<T> = { kind: "ok"; value: T } | ParseError;

/** Milliseconds since 1970, within what a Date can hold. */
export const timestampSchema = v.pipe(v.number(), v.minValue(0), v.maxValue(8e15));

export function parseStored<T>(format: Format<T>, json: unknown): ParseResult<T> {
	const version = Number((json as { version?: unknown } | null)?.version);
	if (version > Math.max(...Object.keys(format).map(Number))) return { kind: "later" };
	const schema = format[version];
	if (!schema) return { kind: "damaged", detail: "it has no version" };
	const result = v.safeParse(schema, json, { abortEarly: true });
	if (result.success) return { kind: "ok", value: result.output };
	return { kind: "damaged", detail: `${v.getDotPath(result.issues[0]) ?? "its content"} is not valid` };
}

export function readStored<T>(format: Format<T>, path: string): ParseResult<T> | { kind: "missing" } {
	try {
		return parseStored(format, JSON.parse(readFileSync(path, "utf8")));
	} catch (error) {
		const { code } = error as NodeJS.ErrnoException;
		return code === "ENOENT" ? { kind: "missing" } : { kind: "damaged", detail: getErrorMessage(error) };
	}
}

export function describeParseError(error: ParseError): string {
	if (error.kind === "later") return "it is from a later release of omp-auto-resume, so upgrade this one";
	return `it is damaged (${error.detail})`;
}
