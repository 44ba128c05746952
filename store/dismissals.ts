// The outcomes that the user has acknowledged on the dashboard, in dismissals.json. They are not part of the session
// record, because a running omp overwrites that.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { InferOutput } from "valibot";
import { updateJson } from "./files";
import { type Format, readStored, timestampSchema } from "./format";
import { getRecordPath } from "./record";
import { v } from "./valibot";

const dismissalSchema = v.object({
	/** `id` and `key` identify the session record. */
	id: v.string(),
	key: v.string(),
	/** The time of the dismissed outcome, or null for the unfinished work that a Stop leaves. */
	outcomeAt: v.nullable(timestampSchema),
});
const fileSchema = v.object({ version: v.literal(1), dismissals: v.array(dismissalSchema) });

export type Dismissal = InferOutput<typeof dismissalSchema>;

const DISMISSALS_FORMAT: Format<InferOutput<typeof fileSchema>> = { 1: fileSchema };

const getDismissalsPath = (directory: string): string => join(directory, "dismissals.json");

/** An unreadable file reads as no dismissals, so that no failure is hidden. */
export function readDismissals(directory: string): Dismissal[] {
	const stored = readStored(DISMISSALS_FORMAT, getDismissalsPath(directory));
	return stored.kind === "ok" ? stored.value.dismissals : [];
}

/** Adds `dismissal`, and removes those whose session record no longer exists. */
export function addDismissal(directory: string, dismissal: Dismissal): void {
	const hasRecord = (other: Dismissal) => existsSync(getRecordPath(directory, other));
	updateJson(DISMISSALS_FORMAT, getDismissalsPath(directory), stored => ({
		version: 1 as const,
		dismissals: [...(stored?.dismissals.filter(hasRecord) ?? []), dismissal],
	}));
}
