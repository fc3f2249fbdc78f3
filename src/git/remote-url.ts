/** `path` has no `.git` suffix and no leading or trailing slash. The result omits any credentials in `text`. */
export function parseRemoteUrl(text: string): { hostname: string; path: string } | undefined {
  const url = URL.parse(text.includes("://") ? text : text.replace(/^([^/:]+):/, "ssh://$1/"));
  const path = url?.pathname
    .split("/")
    .filter(Boolean)
    .join("/")
    .replace(/\.git$/, "");
  return url?.hostname && path ? { hostname: url.hostname.toLowerCase(), path } : undefined;
}
