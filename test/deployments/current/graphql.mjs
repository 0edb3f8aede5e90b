// A Nest GraphQL application. The first argument picks a variant that must not start.
import 'reflect-metadata';
import { ApolloDriver } from '@nestjs/apollo';
import { Module, UnauthorizedException } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Args, GraphQLModule, Mutation, Query, ResolveField, Resolver } from '@nestjs/graphql';
import { RateLimit, RateLimitModule, SkipRateLimit } from 'weirgate/nest';

const typeDefs = `
  type Query { hello: String, report: String, health: String, slow: String, user: User }
  type Mutation { login(password: String): String }
  type User { name: String }`;

class Api {}
Resolver('User')(Api);

function define(name, method, ...decorators) {
  const descriptor = { value: Object.defineProperty(method, 'name', { value: name }), configurable: true };
  Object.defineProperty(Api.prototype, name, descriptor);
  for (const decorate of decorators) decorate(Api.prototype, name, descriptor);
}

function login(password) {
  if (password !== 'right') throw new UnauthorizedException();
  return 'welcome';
}

define('hello', () => 'hi', Query('hello'));
define('report', () => 'done', Query('report'), RateLimit({ limit: '2/1m' }));
define('health', () => 'ok', Query('health'), SkipRateLimit());
define('slow', async () => 'done', Query('slow'), RateLimit({ limit: { algorithm: 'concurrency', max: 1 } }));
define('login', login, Mutation('login'), RateLimit({ limit: '2/1m', countStatuses: [401] }));
Reflect.defineMetadata('design:paramtypes', [String], Api.prototype, 'login');
Args('password')(Api.prototype, 'login', 0);
if (process.argv[2] === 'field') define('name', () => 'a', ResolveField('name'), RateLimit({ limit: '1/1m' }));

class App {}
Module({
  imports: [
    GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs, playground: false }),
    RateLimitModule.forRoot({ key: 'header:x-user', limit: '8/1m' }),
  ],
  providers: [Api],
})(App);

const app = await NestFactory.create(App, { logger: ['error'] });
await app.listen(0, '127.0.0.1');
console.log(`listening at ${await app.getUrl()}`);
