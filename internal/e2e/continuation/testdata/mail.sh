# Sends its argument with msmtp, with a new date, message ID and boundary each time.
read -r id </proc/sys/kernel/random/uuid

msmtp --debug --host=smtp.example.com --port=465 --tls=on --tls-starttls=off \
	--auth=on --user=agent@example.com --passwordeval='printenv SMTP_PASSWORD' \
	--from=agent@example.com --read-recipients <<END
To: ann@example.org
Subject: Invoice
Message-ID: <$id@example.com>
MIME-Version: 1.0
Content-Type: multipart/alternative; boundary="$id"

--$id
Content-Type: text/plain

$1
--$id
Content-Type: text/html

<p>$1</p>
--$id--
END
