// weekly-usage.json: each change of an account's weekly utilization, for the report.

import { join } from "node:path";
import type { InferOutput } from "valibot";
import { DAY } from "../time";
import type { Account } from "../usage-client";
import { updateJson } from "./files";
import { type Format, readStored, timestampSchema } from "./format";
import { v } from "./valibot";

const sampleSchema = v.object({
	provider: v.string(),
	credentialId: v.optional(v.number()),
	at: timestampSchema,
	/** A whole number. */
	percent: v.number(),
});
const fileSchema = v.object({ version: v.literal(1), samples: v.array(sampleSchema) });

export type WeeklySample = InferOutput<typeof sampleSchema>;
type WeeklyUsageFile = InferOutput<typeof fileSchema>;

const FILE_FORMAT: Format<WeeklyUsageFile> = { 1: fileSchema };
/** As far back as the report can look. */
const SAMPLE_TTL_MS = 14 * DAY;

const getFilePath = (directory: string): string => join(directory, "weekly-usage.json");

export const getAccountKey = ({ provider, credentialId }: WeeklySample): string => `${provider} ${credentialId}`;

export function readWeeklySamples(directory: string): WeeklySample[] {
	const stored = readStored(FILE_FORMAT, getFilePath(directory));
	return stored.kind === "ok" ? stored.value.samples : [];
}

/** Returns the utilization of the account's first 7-day window that is not specific to a model. */
function createSample({ provider, credentialId, fetchedAt, windows }: Account): WeeklySample | undefined {
	const weekly = windows.find(({ durationMs, scope }) => durationMs === 7 * DAY && scope.shared);
	return weekly && { provider, credentialId, at: fetchedAt, percent: Math.floor(weekly.percent) };
}

/** The last sample that this process stored for each account. */
const storedSamples = new Map<string, WeeklySample>();

/** Writes only if `account` shows a change. It takes no lock, so of two simultaneous samples one can be lost. */
export function recordWeeklyUsage(directory: string, account: Account): void {
	const sample = createSample(account);
	if (!sample || storedSamples.get(getAccountKey(sample))?.percent === sample.percent) return;
	storedSamples.set(getAccountKey(sample), sample);
	updateJson(FILE_FORMAT, getFilePath(directory), (stored): WeeklyUsageFile => {
		const samples = stored?.samples.filter(({ at }) => at > sample.at - SAMPLE_TTL_MS) ?? [];
		return { version: 1, samples: [...samples, sample] };
	});
}
