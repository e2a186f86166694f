import { at, entriesOf, type Json, type JsonObject } from '../base/json.js';

/** Types that the server decodes into Go structs. Custom resources stay JSON. */
const BUILT_IN = /^io\.k8s\.(?:api|apimachinery|apiextensions-apiserver|kube-aggregator)\./;

export const mentionsGate = (description: Json | undefined) =>
  typeof description === 'string' &&
  /feature[- ]?(?:gate|flag)|\balpha[- ](?:field|level|feature)/i.test(description);

/** A node of an OpenAPI v3 schema, with its `$ref` resolved. */
export class Schema {
  /** The last part of a built-in type's name, such as `Container`. */
  readonly type: string | undefined;
  /** In built-in types the server drops empty values, and applies defaults that it doesn't publish. */
  readonly builtIn: boolean;
  readonly #node: Json | undefined;
  readonly #target: Json | undefined;
  readonly #children = new Map<Json | undefined, Schema>();

  constructor(
    private readonly types: Json | undefined,
    node: Json | undefined,
    inBuiltIn = false,
  ) {
    const allOf = at(node, 'allOf');
    const ref = at(Array.isArray(allOf) ? allOf[0] : undefined, '$ref') ?? at(node, '$ref');
    const name = typeof ref === 'string' ? ref.slice(ref.lastIndexOf('/') + 1) : undefined;
    this.#node = node;
    this.#target = name === undefined ? undefined : at(types, name);
    this.builtIn = name === undefined ? inBuiltIn && node !== undefined : BUILT_IN.test(name);
    this.type = this.builtIn ? name?.slice(name.lastIndexOf('.') + 1) : undefined;
  }

  get default(): Json | undefined {
    return this.#get('default');
  }

  get format(): Json | undefined {
    return this.#get('format');
  }

  /** The description mentions a feature gate. While the gate is off, the server drops the field. */
  get isGated(): boolean {
    return this.builtIn && mentionsGate(at(this.#node, 'description'));
  }

  /** An object with named fields, rather than a map. */
  get isStruct(): boolean {
    return this.#get('properties') !== undefined;
  }

  get isMap(): boolean {
    return this.#get('additionalProperties') !== undefined;
  }

  /** An object that an apply replaces whole. */
  get isAtomic(): boolean {
    return this.#get('x-kubernetes-map-type') === 'atomic';
  }

  /** The fields that identify a list's items. Empty for a set, and undefined for an atomic list. */
  get listKeys(): string[] | undefined {
    const type = this.#get('x-kubernetes-list-type');
    if (type === 'map') return this.#get('x-kubernetes-list-map-keys') as string[];
    if (type !== undefined) return type === 'set' ? [] : undefined;
    // Older servers give many lists a patch strategy only.
    const strategy = this.#get('x-kubernetes-patch-strategy');
    if (typeof strategy !== 'string' || !strategy.includes('merge')) return undefined;
    const key = this.#get('x-kubernetes-patch-merge-key');
    return typeof key === 'string' ? [key] : [];
  }

  get items(): Schema {
    const items = this.#get('items');
    return items === undefined && this.#isNestedSchema ? this : this.#child(items);
  }

  names(field: string): boolean {
    return at(this.#get('properties'), field) !== undefined;
  }

  field(name: string): Schema {
    return this.#child(at(this.#get('properties'), name) ?? this.#get('additionalProperties'));
  }

  /** In a CustomResourceDefinition, `items` and the like are published without their fields. */
  get #isNestedSchema(): boolean {
    return this.type?.startsWith('JSONSchemaPropsOr') ?? false;
  }

  #get(keyword: string): Json | undefined {
    const found = at(this.#node, keyword) ?? at(this.#target, keyword);
    if (found !== undefined || keyword !== 'properties' || !this.#isNestedSchema) return found;
    return at(this.types, SCHEMA_PROPS, keyword);
  }

  #child(node: Json | undefined): Schema {
    const child = this.#children.get(node) ?? new Schema(this.types, node, this.builtIn);
    this.#children.set(node, child);
    return child;
  }
}

const SCHEMA_PROPS = 'io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps';

export interface KindSchema {
  root: Schema;
  /** Status has a subresource, so an apply leaves it alone. */
  separateStatus: boolean;
}

const indexes = new WeakMap<object, Map<string, KindSchema>>();

/** Finds an object's schema in the OpenAPI document of its group and version. */
export function findSchema(openapi: object, object: JsonObject): KindSchema | undefined {
  const index = indexes.get(openapi) ?? indexKinds(openapi);
  indexes.set(openapi, index);
  return index.get(JSON.stringify([object.apiVersion, object.kind]));
}

function indexKinds(openapi: object): Map<string, KindSchema> {
  const withStatus = entriesOf(at(openapi, 'paths'))
    .filter(([path]) => path.endsWith('/status'))
    .flatMap(([, operations]) => kindsOf(at(operations, 'get')));
  const types = at(openapi, 'components', 'schemas');
  const index = new Map<string, KindSchema>();
  for (const [$ref, type] of entriesOf(types)) {
    for (const kind of kindsOf(type)) {
      const root = new Schema(types, { $ref });
      index.set(kind, { root, separateStatus: withStatus.includes(kind) });
    }
  }
  return index;
}

function kindsOf(node: Json | undefined): string[] {
  return [at(node, 'x-kubernetes-group-version-kind') ?? []].flat().map((each) => {
    const { group, version, kind } = each as Record<'group' | 'version' | 'kind', string>;
    return JSON.stringify([group ? `${group}/${version}` : version, kind]);
  });
}
