// Pure: parses the time of `up --until`, and computes the deadlines after an `up`.

import { casual } from "chrono-node/en";
import { UserError } from "../errors";
import { type Deadlines, getDeadline } from "../store/deadlines";
import { truncateLine } from "../text";
import { formatTime } from "../time";

const MAX_TEXT_LENGTH = 100;

/** Returns the timestamp for `text`, in the local time zone. A time with no date is its next occurrence. */
export function parseDeadline(text: string, now: number): number {
	const trimmed = text.trim();
	const [result] = trimmed.length > MAX_TEXT_LENGTH ? [] : casual.parse(trimmed, new Date(now), { forwardDate: true });
	const subject = `--until "${truncateLine(text)}"`;
	if (result?.text !== trimmed || result.end || !result.start.isCertain("hour")) {
		throw new UserError(`${subject} is not a time. Use one such as 07:00, 7am, "mon 7am" or "2030-01-31 07:00".`);
	}
	const deadline = result.date().getTime();
	if (deadline <= now) throw new UserError(`${subject} is in the past (${formatTime(deadline, now)}).`);
	return deadline;
}

/**
 * Returns the deadlines after an `up` for `names`, or for everything if that is undefined. `until` replaces their
 * deadline, and null removes it. If it is undefined, only a deadline that has passed is removed.
 */
export function applyDeadline(
	deadlines: Deadlines,
	names: string[] | undefined,
	until: number | null | undefined,
	now: number,
): Deadlines {
	const getNext = (current: number | null | undefined) =>
		until === undefined ? (current && current > now ? current : null) : until;
	const updatedNames = new Set(names ?? deadlines.named.map(({ name }) => name));
	const named = [
		...deadlines.named.filter(({ name }) => !updatedNames.has(name)),
		...[...updatedNames].map(name => ({ name, until: getNext(getDeadline(deadlines, name)) })),
	];
	const nextDefault = names ? deadlines.default : getNext(deadlines.default);
	return { version: 1, default: nextDefault, named: named.filter(entry => entry.until !== nextDefault) };
}
