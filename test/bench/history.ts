// Measures the commands that read session records, with 200 log entries in each record.

import { DAY, HOUR } from "../../time";
import { writeSessions } from "./history-fixtures";
import { measureCommand } from "./measure-command";
import { chooseSize, printRow, withTestEnvironment } from "./tools";

const RECORD_TTL_MS = 14 * DAY;
const SHORT_SESSIONS = { label: "of 8 hours, over 14 days", periodMs: RECORD_TTL_MS, durationMs: 8 * HOUR };
const LONG_SESSIONS = { label: "of 13 days, all just ended", periodMs: HOUR, durationMs: 13 * DAY };
const SESSION_NAME = "session-0";

const CASES = [
	{
		...SHORT_SESSIONS,
		count: 1000,
		commands: ["status", "status --json", "log", `log ${SESSION_NAME}`, "log --hours 336", "report"],
	},
	{ ...LONG_SESSIONS, count: 1000, commands: ["status", "log", "report"] },
	{ ...SHORT_SESSIONS, count: 3700, commands: ["status", "log"] },
];

export async function benchmarkHistory() {
	for (const { label, commands, ...sessions } of chooseSize(CASES, [{ ...CASES[0], count: 10 }])) {
		await withTestEnvironment({ realClock: true }, async testEnv => {
			writeSessions(testEnv, sessions);
			for (const command of commands) {
				const cells = await measureCommand(testEnv, command.split(" "));
				printRow(`\`${command}\`, ${sessions.count} sessions ${label}`, ...cells);
			}
		});
	}
}
