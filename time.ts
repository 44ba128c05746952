// Time units, and the formats of a timestamp and a countdown. Intl and date libraries are slow to load in omp.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const padTwoDigits = (value: number): string => String(value).padStart(2, "0");

/** Returns such as "15:04". `toTimeString` is slow, since it also names the time zone. */
export const formatClockTime = (date: Date): string =>
	`${padTwoDigits(date.getHours())}:${padTwoDigits(date.getMinutes())}`;

/** Returns "15:04" today, "Tue 15:04" within the week, else "Jan 12 15:04", in the local time zone. */
export function formatTime(at: number, now: number): string {
	const date = new Date(at);
	const [day, time] = [date.toDateString(), formatClockTime(date)];
	if (day === new Date(now).toDateString()) return time;
	return `${Math.abs(at - now) < 6 * DAY ? day.slice(0, 3) : day.slice(4, 10)} ${time}`;
}

function formatTwoUnits(
	ms: number,
	[large, largeName]: [number, string],
	[small, smallName]: [number, string],
): string {
	const remainder = Math.floor((ms % large) / small);
	return `${Math.floor(ms / large)}${largeName}${remainder ? `${remainder}${smallName}` : ""}`;
}

/** Returns such as "2h14m". Rounds up, to whole minutes until the last two, so that a long wait redraws once a minute. */
export function formatCountdown(at: number, now: number): string {
	// The tolerance keeps `marginSeconds` from rounding up to another minute.
	const [unit, toleranceMs] = at - now > 2 * MINUTE ? [MINUTE, SECOND] : [SECOND, 0];
	return formatDuration(Math.ceil((at - now - toleranceMs) / unit) * unit);
}

/** Returns such as "1h3m", in the two largest units. */
export function formatDuration(ms: number): string {
	if (ms >= DAY) return formatTwoUnits(ms, [DAY, "d"], [HOUR, "h"]);
	if (ms >= HOUR) return formatTwoUnits(ms, [HOUR, "h"], [MINUTE, "m"]);
	if (ms >= MINUTE) return formatTwoUnits(ms, [MINUTE, "m"], [SECOND, "s"]);
	return `${Math.max(0, Math.floor(ms / SECOND))}s`;
}

export const formatIsoTime = (time: number | null): string | null =>
	time === null ? null : new Date(time).toISOString();
