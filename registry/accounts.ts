// Each account's utilization, as far as it is known without a request to the provider.

import { readSuccessfulRequests } from "../store/successful-requests";
import { type Account, findAccount, mergeUtilization, omitReport } from "../usage-client";

/** A window that was exhausted, and has since counted a successful request. Its utilization is unknown. */
type OutdatedWindow = Pick<Account["windows"][number], "id" | "label"> & { percent: null; resetsAt?: undefined };

export type DisplayWindow = Account["windows"][number] | OutdatedWindow;

export interface CurrentAccount extends Account {
	/** `windows` and the outdated windows, in the provider's order, so that no meter disappears. */
	displayWindows: DisplayWindow[];
}

/**
 * Merges the usage reports with the sessions' response headers. An exhausted window is omitted if a later request that
 * it counts has succeeded, since its utilization is then unknown.
 */
export function getCurrentAccounts(
	directory: string,
	reportedAccounts: Account[],
	headerAccounts: Account[],
): CurrentAccount[] {
	const allAccounts = mergeUtilization(reportedAccounts, headerAccounts);
	const requests = readSuccessfulRequests(directory);
	const omitStaleWindows = (account: Account): Account => {
		const mergedAccount = findAccount(allAccounts, account);
		const availableWindowIds = requests
			.filter(request => mergedAccount && findAccount(allAccounts, request) === mergedAccount)
			.filter(({ requestedAt }) => requestedAt > account.fetchedAt)
			.flatMap(({ windowIds }) => windowIds);
		const windows = account.windows.filter(({ id, exhausted }) => !exhausted || !availableWindowIds.includes(id));
		return omitReport({ ...account, windows });
	};
	// Each source is filtered by its own `fetchedAt`, since a merged account keeps only the latest.
	const accounts = mergeUtilization(reportedAccounts.map(omitStaleWindows), headerAccounts.map(omitStaleWindows));
	return accounts.map(account => ({
		...account,
		displayWindows: (findAccount(allAccounts, account) ?? account).windows.map(
			({ id, label }) => account.windows.find(window => window.id === id) ?? { id, label, percent: null },
		),
	}));
}
