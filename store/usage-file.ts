// usage.json: the latest usage report for each account, and the time of the next shared read.

import { join } from "node:path";
import type { InferInput } from "valibot";
import type { Account, ProviderUsage } from "../usage-client";
import { writeJson } from "./files";
import { type Format, readStored, timestampSchema } from "./format";
import { v } from "./valibot";

const windowSchema = v.pipe(
	v.object({
		id: v.string(),
		label: v.optional(v.string()),
		percent: v.number(),
		spent: v.boolean(),
		resetsAt: v.optional(timestampSchema),
		durationMs: v.optional(v.number()),
		scope: v.looseObject({ shared: v.optional(v.boolean()) }),
	}),
	v.transform(({ spent, label, ...window }) => ({ ...window, label: label ?? window.id, exhausted: spent })),
);

/** Validates only the fields that every row of omp's report has, and keeps the others. */
const limitSchema = v.looseObject({
	id: v.string(),
	label: v.string(),
	scope: v.looseObject({}),
	amount: v.looseObject({}),
});

export const accountSchema = v.object({
	provider: v.string(),
	id: v.string(),
	name: v.string(),
	credentialId: v.optional(v.number()),
	fetchedAt: timestampSchema,
	windows: v.array(windowSchema),
	paid: v.optional(v.picklist(["funded", "inUse"])),
	savedResetCount: v.optional(v.number()),
});

const reportedAccountSchema = v.object({
	...accountSchema.entries,
	report: v.optional(v.object({ limits: v.array(limitSchema), metadata: v.looseObject({}) })),
});

const providersSchema = v.record(
	v.string(),
	v.object({ accounts: v.array(reportedAccountSchema), nextReadAt: timestampSchema, forcedAt: timestampSchema }),
);
const fileSchema = v.object({ version: v.literal(3), providers: providersSchema });

interface UsageFile {
	version: 3;
	providers: Record<string, ProviderUsage>;
}

const fileSchemaV1 = v.pipe(
	v.object({ accounts: v.array(accountSchema), quietUntil: timestampSchema }),
	v.transform(({ accounts: allAccounts, quietUntil }): UsageFile => {
		const groups = [...Map.groupBy(allAccounts, ({ provider }) => provider)];
		const entries = groups.map(([provider, accounts]) => [provider, { accounts, nextReadAt: quietUntil, forcedAt: 0 }]);
		return { version: 3, providers: Object.fromEntries(entries) };
	}),
);

/** Version 3 only adds an account's optional `savedResetCount` and `report`. */
const fileSchemaV2 = v.pipe(
	v.object({ providers: providersSchema }),
	v.transform(({ providers }): UsageFile => ({ version: 3, providers })),
);

const USAGE_FILE: Format<UsageFile> = { 1: fileSchemaV1, 2: fileSchemaV2, 3: fileSchema };

/** Converts `account` to its stored form: the inverse of `accountSchema`. */
export function serializeAccount({ windows, ...account }: Account) {
	const storedWindows = windows.map(
		({ exhausted, ...window }): InferInput<typeof windowSchema> => ({ ...window, spent: exhausted }),
	);
	return { ...account, windows: storedWindows };
}

export const getUsagePath = (directory: string): string => join(directory, "usage.json");
export const readUsageFile = (directory: string) => readStored(USAGE_FILE, getUsagePath(directory));

/** Replaces the usage of `provider`. Rebuilds a damaged file, and leaves one from a later release unchanged. */
export function writeProviderUsage(directory: string, provider: string, usage: ProviderUsage): void {
	const stored = readUsageFile(directory);
	if (stored.kind === "later") return;
	const entries = Object.entries({ ...(stored.kind === "ok" && stored.value.providers), [provider]: usage });
	const serialized = entries.map(([id, entry]) => [id, { ...entry, accounts: entry.accounts.map(serializeAccount) }]);
	writeJson(getUsagePath(directory), { version: 3, providers: Object.fromEntries(serialized) });
}
