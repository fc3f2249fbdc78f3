import { ignoreStatuses, type Person, parseResponse, type Role } from "assize/plugin";
import type { GitLabClient } from "./client.ts";
import { memberSchema, userSchema } from "./schema.ts";

export const DEVELOPER_ACCESS_LEVEL = 30;
const MAINTAINER_ACCESS_LEVEL = 40;
const BOT_USERNAME_PATTERN = /^((project|group)_\d+_bot|service_account_)/;

function fetchMemberAndUser({ api, mergeRequestKey: [project] }: GitLabClient, person: Person) {
  const id = Number(person.id);
  return Promise.all([
    ignoreStatuses(
      [404],
      parseResponse(memberSchema, api.ProjectMembers.show(project, id, { includeInherited: true })),
    ),
    ignoreStatuses([404], parseResponse(userSchema, api.Users.show(id))),
  ]);
}

/** A username proves nothing, and anyone can create a bot in their own project, so this requires membership. */
export async function isProjectBot(client: GitLabClient, person: Person): Promise<boolean> {
  const [member, user] = await fetchMemberAndUser(client, person);
  return member !== undefined && member.access_level >= DEVELOPER_ACCESS_LEVEL && Boolean(member.bot || user?.bot);
}

export async function readRole(client: GitLabClient, person: Person): Promise<Role> {
  if (BOT_USERNAME_PATTERN.test(person.username)) return "other";
  const [member, user] = await fetchMemberAndUser(client, person);
  if (!member || member.bot || user?.bot) return "other";
  if ([member.state, member.membership_state].some((state) => state && state !== "active")) return "other";
  if (member.access_level >= MAINTAINER_ACCESS_LEVEL) return "maintainer";
  return member.access_level >= DEVELOPER_ACCESS_LEVEL ? "developer" : "other";
}

export async function isBotUser({ api }: GitLabClient, { id, username }: Person): Promise<boolean> {
  if (BOT_USERNAME_PATTERN.test(username)) return true;
  return (await ignoreStatuses([404], parseResponse(userSchema, api.Users.show(Number(id)))))?.bot === true;
}
