// notified.json: the notifications that were sent, so that all sessions behind one limit send one.

import { join } from "node:path";
import type { InferOutput } from "valibot";
import { type Block, SAME_RESET_TOLERANCE_MS } from "../predicate";
import { DAY, HOUR } from "../time";
import { updateJson } from "./files";
import { type Format, timestampSchema } from "./format";
import { v } from "./valibot";

const claimSchema = v.object({
	channel: v.string(),
	/** The notification's kind, such as "blocked". */
	kind: v.string(),
	provider: v.string(),
	window: v.optional(v.string()),
	since: timestampSchema,
	resetAt: timestampSchema,
});
const notifiedFileSchema = v.object({ version: v.literal(1), sent: v.array(claimSchema) });

type Claim = InferOutput<typeof claimSchema>;
type NotifiedFile = InferOutput<typeof notifiedFileSchema>;

const NOTIFIED_FILE: Format<NotifiedFile> = { 1: notifiedFileSchema };

export const getNotifiedPath = (dir: string): string => join(dir, "notified.json");

const OPPOSITE_KINDS: Record<string, string> = { blocked: "resumed", resumed: "blocked" };

/** Returns whether `block` has no known reset, so that its `resetAt` differs between sessions. */
function hasUnknownReset({ cause, basis, window }: Block): boolean {
	return cause === "outage" || basis === "latest" || (window === undefined && basis !== "report");
}

function matchesBlock(sent: Claim, block: Block): boolean {
	if (sent.provider !== block.provider) return false;
	if (hasUnknownReset(block)) {
		return sent.window === block.window && Math.abs(sent.since - block.since) < HOUR;
	}
	const isSameWindow = (sent.window ?? block.window) === (block.window ?? sent.window);
	// A block that began after the other's reset is a different block, however close the resets are.
	const overlaps = Math.max(sent.since, block.since) <= Math.min(sent.resetAt, block.resetAt);
	return isSameWindow && overlaps && Math.abs(sent.resetAt - block.resetAt) <= SAME_RESET_TOLERANCE_MS;
}

/** Returns the unexpired `claims`, with one for `block` added if `isFirst`: no other session has claimed it. */
export function addClaim(
	claims: Claim[],
	channel: string,
	kind: string,
	block: Block,
	now: number,
): { claims: Claim[]; isFirst: boolean } {
	const unexpired = claims.filter(({ resetAt }) => resetAt > now - DAY);
	const isForBlock = (claim: Claim) => claim.channel === channel && matchesBlock(claim, block);
	if (unexpired.some(claim => claim.kind === kind && isForBlock(claim))) return { claims: unexpired, isFirst: false };
	// An outage that returns within the hour is notified again, and so is its end.
	const isOutdated = (claim: Claim) =>
		hasUnknownReset(block) && claim.kind === OPPOSITE_KINDS[kind] && isForBlock(claim);
	const { provider, window, since, resetAt } = block;
	const newClaim = { channel, kind, provider, window, since, resetAt };
	return { claims: [...unexpired.filter(claim => !isOutdated(claim)), newClaim], isFirst: true };
}

/** Returns true for the first session to claim the notification. The caller holds the lock on `getNotifiedPath`. */
export function claimNotification(dir: string, channel: string, kind: string, block: Block, now: number): boolean {
	let isFirst = true;
	updateJson(NOTIFIED_FILE, getNotifiedPath(dir), (stored): NotifiedFile => {
		const result = addClaim(stored?.sent ?? [], channel, kind, block, now);
		isFirst = result.isFirst;
		return { version: 1, sent: result.claims };
	});
	return isFirst;
}
