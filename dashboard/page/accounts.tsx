import type { JSX } from "preact";
import type { CurrentAccount, DisplayWindow } from "../../registry/accounts";
import { getUtilizationLevel } from "../../registry/utilization-level";
import { formatPercent } from "../../text";
import { formatCountdown, formatTime, SECOND } from "../../time";
import { useNow } from "./connection";

function formatReset({ percent, resetsAt }: DisplayWindow, now: number): string {
	if (percent === null) return "available again, with no new reading";
	if (resetsAt === undefined) return "no reset stated";
	const time = formatTime(resetsAt, now);
	return resetsAt <= now ? `has reset since, at ${time}` : `resets in ${formatCountdown(resetsAt, now)} · ${time}`;
}

function Meter({ window, now }: { window: DisplayWindow; now: number }): JSX.Element {
	const { label, resetsAt = Number.POSITIVE_INFINITY } = window;
	const percent = resetsAt <= now ? null : window.percent;
	return (
		<li>
			<span>{label}</span>
			<b>{percent === null ? "–" : formatPercent(percent)}</b>
			<meter aria-label={label} class={getUtilizationLevel(percent ?? 0)} max={100} value={percent ?? 0} />
			<small>{formatReset(window, now)}</small>
		</li>
	);
}

export function Accounts({ accounts }: { accounts: CurrentAccount[] }): JSX.Element {
	const now = useNow(SECOND);
	return (
		<section>
			<h2>Usage</h2>
			{accounts.length === 0 && (
				<p class="panel placeholder">
					No reading yet. <code>/auto-resume status</code> in any session takes one.
				</p>
			)}
			{accounts.map(({ id, name, provider, fetchedAt, displayWindows, paid }) => (
				<div key={`${provider} ${id}`} class="panel account">
					<h3>
						<bdi>{name}</bdi>
						<small>
							{provider} · as of {formatTime(fetchedAt, now)}
							{paid === "inUse" && " · extra usage is being billed"}
						</small>
					</h3>
					<ul>
						{displayWindows.map(window => (
							<Meter key={window.id} window={window} now={now} />
						))}
					</ul>
				</div>
			))}
		</section>
	);
}
