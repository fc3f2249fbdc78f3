/** Returns `name`, and with `isAnyConvention` its camel, Pascal, snake, upper snake and kebab case forms. */
export function listSpellings({ name, isAnyConvention }: { name: string; isAnyConvention: boolean }): string[] {
  const words = name.split(/[-_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/).filter(Boolean);
  if (!isAnyConvention || words.length < 2) return [name];
  const lowerCaseWords = words.map((word) => word.toLowerCase());
  const pascalCase = lowerCaseWords.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
  const snakeCase = lowerCaseWords.join("_");
  const camelCase = pascalCase.charAt(0).toLowerCase() + pascalCase.slice(1);
  return [...new Set([name, camelCase, pascalCase, snakeCase, snakeCase.toUpperCase(), lowerCaseWords.join("-")])];
}
