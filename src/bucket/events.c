/* S3's event notifications: as S3 and MinIO send them, inside an SNS message, or from EventBridge. */
#include "bucket/errand.h"

#include "base/mem.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define WAIT_SECONDS 20
#define BATCH 10
#define NOTIFICATION_MAX (4 * MIB)
#define REPLY_MAX (32 * MIB)

struct hearing {
	const struct bucket_url *url;
	key_listener *tell;
	void *context;
	bool foreign; /* some of it is about another bucket or prefix */
};

static const char *text_at(const json_t *object, const char *outer, const char *inner)
{
	const json_t *value = json_object_get(object, outer);

	return json_string_value(inner ? json_object_get(value, inner) : value);
}

static bool tell_key(const struct hearing *h, const char *key, size_t len)
{
	size_t before = strlen(h->url->prefix);

	if (len == 0 || len < before || len > OBJECT_KEY_MAX || memcmp(key, h->url->prefix, before))
		return false;
	h->tell(h->context, (struct slice){(const uint8_t *)key + before, len - before});
	return true;
}

/* S3 escapes a key as a form does. EventBridge does not say, so both readings of its keys are told. */
static bool hear_object(struct hearing *h, const json_t *about, bool surely_escaped)
{
	const char *bucket = text_at(about, "bucket", "name"), *key = text_at(about, "object", "key");

	if (!bucket || !key)
		return false;
	char *plain = mem_strdup(key);
	size_t len = unspell_escaped(plain, strlen(plain));
	bool ours = !strcmp(bucket, h->url->name), told = ours && tell_key(h, plain, len);
	if (ours && !surely_escaped && strpbrk(key, "%+"))
		told |= tell_key(h, key, strlen(key));
	h->foreign |= !told;
	free(plain);
	return true;
}

static int hear(struct hearing *h, struct slice body, bool wrapped)
{
	json_t *root =
		body.len <= NOTIFICATION_MAX ? json_loadb((const char *)body.data, body.len, 0, NULL) : NULL;
	const char *message = text_at(root, "Message", NULL), *event = text_at(root, "Event", NULL);
	json_t *records = json_object_get(root, "Records"), *record;
	bool known = false;
	size_t i;

	if (message && !wrapped) {
		known = hear(h, slice_of(message), true) == 0;
	} else if (event && !strcmp(event, "s3:TestEvent")) {
		known = true;
	} else if (records) {
		json_array_foreach(records, i, record)
			known |= hear_object(h, json_object_get(record, "s3"), true);
	} else {
		known = hear_object(h, json_object_get(root, "detail"), false);
	}
	json_decref(root);
	return known ? 0 : -EBADMSG;
}

int bucket_events_parse(const struct bucket_url *url, struct slice body, key_listener *tell, void *context)
{
	return hear(&(struct hearing){url, tell, context, false}, body, false);
}

static int after_sqs(struct errand *e, struct fault *f)
{
	json_t **reply = e->context;

	*reply = json_loadb(spelt(&e->call.text), e->call.text.len, 0, NULL);
	if (json_is_object(*reply) && !json_object_get(*reply, "__type"))
		return 0;
	json_decref(*reply);
	*reply = NULL;
	return fault_set(f, -EAGAIN, "its reply is broken");
}

/* Takes request. On 0 the caller owns *reply. */
static int call_sqs(struct bucket *b, const struct http_address *queue, const char *action, json_t *request,
		    const struct patience *p, json_t **reply, struct fault *f)
{
	bool receiving = !strcmp(action, "ReceiveMessage");
	struct patience longer = *p;
	char *body = json_dumps(request, JSON_COMPACT);

	json_decref(request);
	if (!body)
		return fault_set(f, -EIO, "cannot encode a request to SQS");
	if (receiving && longer.span < NEVER / 2)
		longer.span += WAIT_SECONDS * SECOND;
	struct errand e = errand_new(b, receiving ? "read" : "delete from", "POST", NULL, &longer);
	e.queue = queue;
	e.body = slice_of(body);
	fields_set(&e.headers, "content-type", "application/x-amz-json-1.0");
	fields_set(&e.headers, "x-amz-target", "AmazonSQS.%s", action);
	e.call.waits = receiving ? WAIT_SECONDS * SECOND : 0;
	e.call.limit = REPLY_MAX;
	e.after = after_sqs;
	e.context = reply;
	int rc = errand_finish(&e, f);
	free(body);
	return rc;
}

/* A message that is not all ours is left for whoever else reads the queue. */
static json_t *hear_messages(struct hearing *h, const json_t *reply)
{
	json_t *used = json_array(), *message;
	size_t i;

	json_array_foreach(json_object_get(reply, "Messages"), i, message) {
		const char *body = text_at(message, "Body", NULL),
			   *receipt = text_at(message, "ReceiptHandle", NULL);
		char id[24];

		h->foreign = false;
		snprintf(id, sizeof(id), "%zu", i);
		if (body && hear(h, slice_of(body), false) == 0 && !h->foreign && receipt && i < BATCH)
			json_array_append_new(used, json_pack("{ssss}", "Id", id, "ReceiptHandle", receipt));
	}
	return used;
}

int bucket_events_receive(struct bucket *b, const char *queue_url, key_listener *tell, void *context,
			  const struct patience *p, struct fault *f)
{
	struct hearing h = {&b->url, tell, context, false};
	struct http_address queue;
	json_t *reply = NULL;

	if (b->url.kind != BUCKET_S3)
		return fault_set(f, -EINVAL, "only an S3 bucket sends events to SQS");
	if (!http_address_parse(queue_url, &queue) || !queue.path[0])
		return fault_set(f, -EINVAL,
				 "a queue's URL is https://sqs.REGION.amazonaws.com/ACCOUNT/NAME");
	int rc = call_sqs(b, &queue, "ReceiveMessage",
			  json_pack("{sssisi}", "QueueUrl", queue_url, "MaxNumberOfMessages", BATCH,
				    "WaitTimeSeconds", WAIT_SECONDS),
			  p, &reply, f);
	if (rc < 0)
		return rc;
	json_t *used = hear_messages(&h, reply);
	json_decref(reply);
	reply = NULL;
	/* One that the queue fails to delete comes again, which does no harm. */
	if (json_array_size(used))
		rc = call_sqs(b, &queue, "DeleteMessageBatch",
			      json_pack("{sssO}", "QueueUrl", queue_url, "Entries", used), p, &reply, f);
	json_decref(used);
	json_decref(reply);
	return rc;
}
