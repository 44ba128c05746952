// Whether omp is shutting down after an uncaught error. `session_shutdown` does not say so, but just before that event omp
// appends a `session_exit` entry that does.

import type { Host } from "./host";

export function isFatalExit({ ctx }: Host): boolean {
	const marker = ctx.sessionManager
		.getEntries()
		.findLast(entry => entry.type === "custom" && ["session_exit", "session_activation"].includes(entry.customType));
	return marker?.type === "custom" && (marker.data as { kind?: unknown } | undefined)?.kind === "fatal";
}
