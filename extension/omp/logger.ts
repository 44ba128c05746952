// Writes log entries to omp's log. That file is world-readable and is shared in bug reports, so it gets no free text.

import type { LogEntry } from "../../episode/log-event";
import { formatLogEntry } from "../../presentation/wording";
import type { Host } from "./host";

/** Keys whose values name a provider, a model or a usage window. */
const PUBLIC_KEY = /^(label|provider|otherModel)$/;
/** Keys whose values are private even if they are one word. */
const PRIVATE_KEY = /text|detail|prompt|message|login/i;
const ENUM_VALUE = /^[a-z][a-zA-Z-]{0,24}$/;

/** Replaces every string that is not known to be public, so that a field which is added to an event cannot leak. */
function omitFreeText(value: unknown, key = ""): unknown {
	if (Array.isArray(value)) return value.map(item => omitFreeText(item, key));
	if (typeof value === "object" && value !== null) {
		return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, omitFreeText(item, name)]));
	}
	if (typeof value !== "string" || PUBLIC_KEY.test(key)) return value;
	return ENUM_VALUE.test(value) && !PRIVATE_KEY.test(key) ? value : "[omitted]";
}

export function writeToOmpLog({ pi }: Host, entry: LogEntry): void {
	const { code } = entry.decision;
	// These occur in ordinary runs, and say nothing without their text.
	if (code === "started" || code === "finished" || code === "asking" || code === "problem") return;
	const decision = omitFreeText(entry.decision) as LogEntry["decision"];
	pi.logger.info(`auto-resume: ${formatLogEntry({ ...entry, decision }, Date.now())}`);
}
