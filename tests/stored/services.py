"""What an archive's file system `connected` depends on, at a fixed port on loopback.

services.py DIR PORT

It is Azure Key Vault, each endpoint that gives credentials, an SQS queue, and the listing of a container. Each refuses
all but the settings that were stored. S3's keys come from this process's AWS_ variables.
DIR has the vault's keys, as for system/stores/vault.py. If DIR/blob exists, every prefix has an empty blob so named.
The queue gives out DIR/message until that is deleted.
"""
import json
import os
import sys
import time
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl

sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), '../system/stores'))
import vault  # noqa: E402

KEYS = {'AccessKeyId': os.environ['AWS_ACCESS_KEY_ID'], 'SecretAccessKey': os.environ['AWS_SECRET_ACCESS_KEY']}
STS_KEYS = ''.join(f'<{name}>{value}</{name}>' for name, value in KEYS.items())
STS = (f'<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>{STS_KEYS}</Credentials>'
       '</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>')
BEARER = json.dumps({'access_token': 'token-for-blobs', 'expires_in': 3599})
ROLES = '/ec2/latest/meta-data/iam/security-credentials/'

# By its path: the fields or headers that a request must have, and the reply.
CREDENTIALS = {
    '/sts': ({'RoleArn': 'arn:aws:iam::000000000000:role/test', 'RoleSessionName': 'stored',
              'WebIdentityToken': 'token-in-a-file'}, STS),
    '/container': ({'Authorization': 'token-in-a-variable'}, json.dumps(KEYS)),
    '/pod': ({'Authorization': 'token-in-a-file'}, json.dumps(KEYS)),
    '/ec2/latest/api/token': ({}, 'session'),
    ROLES: ({'x-aws-ec2-metadata-token': 'session'}, 'role'),
    ROLES + 'role': ({'x-aws-ec2-metadata-token': 'session'}, json.dumps(KEYS)),
    '/principal/oauth2/v2.0/token': ({'client_id': 'principal', 'client_secret': 'public'}, BEARER),
    '/workload/oauth2/v2.0/token': ({'client_id': 'workload', 'client_assertion': 'token-in-a-file'}, BEARER),
    '/managed': ({'client_id': 'managed', 'X-IDENTITY-HEADER': 'public'}, BEARER),
}


class Handler(vault.Handler):
    def say(self, status, text):
        self.send_response(status)
        self.send_header('Content-Length', len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def list_blobs(self, fields):
        if self.headers['Authorization'] != 'Bearer token-for-blobs' and fields.get('sig') != 'public':
            return self.say(403, '<Error><Code>AuthenticationFailed</Code></Error>')
        if fields.get('comp') != 'list':
            return self.say(404, '')
        blob = (f'<Blob><Name>{fields.get("prefix", "")}blob</Name><Properties><Etag>0x1</Etag>'
                '<Last-Modified>Sat, 31 Jan 2026 09:15:02 GMT</Last-Modified><Content-Length>0</Content-Length>'
                '<BlobType>BlockBlob</BlobType></Properties></Blob>') if os.path.exists('blob') else ''
        self.say(200, f'<EnumerationResults><Blobs>{blob}</Blobs><NextMarker/></EnumerationResults>')

    def serve_queue(self, request):
        if not request['QueueUrl'].endswith('/000000000000/events'):
            return self.answer(400, {'__type': 'com.amazonaws.sqs#QueueDoesNotExist'})
        if 'Entries' in request:
            os.unlink('message')
            return self.answer(200, {'Successful': [{'Id': entry['Id']} for entry in request['Entries']]})
        if not os.path.exists('message'):
            time.sleep(0.2)
            return self.answer(200, {})
        with open('message') as file:
            self.answer(200, {'Messages': [{'Body': file.read(), 'ReceiptHandle': 'receipt'}]})

    def route(self):
        path, _, query = self.path.partition('?')
        if path.startswith(('/keys/', '/tenant/')):
            return vault.Handler.do_POST(self)
        body = self.rfile.read(int(self.headers['Content-Length'] or 0)).decode()
        if self.headers['x-amz-target']:
            return self.serve_queue(json.loads(body))
        fields = dict(parse_qsl(f'{query}&{body}'))
        if path.startswith('/account/container'):
            return self.list_blobs(fields)
        wanted, reply = CREDENTIALS.get(path) or CREDENTIALS.get(path.rstrip('/'), ({}, None))
        if reply and all(fields.get(name, self.headers[name]) == value for name, value in wanted.items()):
            return self.say(200, reply)
        self.answer(401, {'error': 'invalid_client'})

    do_GET = do_PUT = do_POST = route


if __name__ == '__main__':
    os.chdir(sys.argv[1])
    ThreadingHTTPServer(('127.0.0.1', int(sys.argv[2])), Handler).serve_forever()
