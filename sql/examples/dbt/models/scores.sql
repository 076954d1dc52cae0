{{ sqlnb.predict(ref('risk'), ref('holdout'), keep=['loan_id']) }}
